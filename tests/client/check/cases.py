"""The cases that both clients' checks must pass."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[3]


def shared_cases():
    text = (ROOT / "client/check-cases.json").read_text(encoding="utf-8")
    for filler in json.loads(text)["fillers"]:
        text = text.replace(filler["name"], filler["text"] * filler["times"])
    return json.loads(text)["cases"]


CASES = {case["name"]: case for case in shared_cases()}
