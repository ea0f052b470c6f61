"""Segments from canonical lines, as docs/fingerprints.md words it. It shares no code with the client."""

import base64
import hashlib
import hmac
import json
import re


def derive_segments(key, case):
    def mac(text):
        return hmac.new(key.encode(), text, hashlib.sha256)

    def long(lines):
        return mac(b"".join(lines)).hexdigest()[:24]

    def short(text):
        return base64.b64encode(mac(text).digest()).decode()[:4]

    parts = {name: [f"{line}\n".encode() for line in lines] for name, lines in case["lines"].items()}
    whole = parts.pop("whole", None)
    scheme = f"2.{case['form']}.{long([b'cachemeter key id'])[:8]}"
    segments = []
    for name, lines in parts.items():
        segment = {"name": name, "scheme": scheme, "hash": long(lines), "tokens": tokens(name, b"".join(lines))}
        if name == "tools":
            spelled = [json.dumps(tool, ensure_ascii=False).encode() for tool in case["tool_names"]]
            entries = [f"{short(tool)}:{short(line)}" for tool, line in zip(spelled, lines, strict=True)]
            segment["names"] = case["tool_names"]
        else:
            entries = [
                f"{short(text)}:{tokens(name, text)}:{count}".removesuffix(":1") for text, count in cut(name, lines)
            ]
        segment["blocks"] = " ".join(entries)
        if name == "system" and whole:
            segment["whole"] = long(whole)
        if name == "history":
            segment["count"] = len(lines)
            if before := case.get("lines_before_last_reply"):
                segment |= {"extends_count": before, "extends": long(lines[:before])}
        segments.append(segment)
    return segments


def tokens(name, text):
    if name == "history":
        text = re.sub(rb'((?:"data":"|"bytes":"|;base64,)[A-Za-z0-9+/=]{6400})[A-Za-z0-9+/=]+', rb"\1", text)
    return len(text) // 4


def cut(name, lines):
    """The text of each run or piece, and the number of lines that begin in it."""
    step = next(2**power for power in range(30) if len(lines) <= 24 * 2**power)
    run = []
    for number, line in enumerate(lines, 1):
        run.append(line)
        if number != 1 and number % step and number < len(lines) - 6:
            continue
        if name != "history" and len(run) == 1 and number <= 4:
            size = next(2**power for power in range(10, 40) if len(line) <= 16 * 2**power)
            yield from ((line[start : start + size], int(start == 0)) for start in range(0, len(line), size))
        else:
            yield b"".join(run), len(run)
        run = []
