"""Writes the JavaScript client's copy of the check's tables: `python -m tests.client.check.javascript_table`."""

import json
import re

from cachemeter_client import families, prefix_check
from cachemeter_client.canonical import camel_case
from cachemeter_client.check import models, tables, texts, tokens
from cachemeter_client.model_caches import MODEL_CACHES
from tests.client.check.cases import ROOT

COPY = ROOT / "client-js/src/check/tables.ts"
HEADING = """\
// Generated from the Python client by tests/client/check/javascript_table.py. Do not edit.
// biome-ignore-all format: one row of a table to a line
// biome-ignore-all lint/complexity: the patterns are spelled as in Python
"""
PATTERNS = {
    families: ("BEDROCK_ID", "DECORATIONS", "NOISE", "VERSION_FIRST"),
    models: ("ROUTE",),
    tokens: ("BASE64", "IMAGE", "DOCUMENT", "PLAIN_DOCUMENT", "WORD"),
    texts: ("CLOCK",),
}


def literal(pattern):
    """A slash needs no escape inside a class of characters."""
    source = re.sub(r"\[[^]]*\]|/", lambda found: r"\/" if found[0] == "/" else found[0], pattern.pattern)
    return "/" + source.replace("(?P<", "(?<") + ("/i" if pattern.flags & re.IGNORECASE else "/")


def row(values):
    members = [f"{camel_case(key)}: {json.dumps(value)}" for key, value in values._asdict().items()]
    return "{ " + ", ".join(members) + " }"


def table(name, rows, brackets="[]"):
    body = "".join(f"  {one},\n" for one in rows)
    return f"export const {name} = {brackets[0]}\n{body}{brackets[1]} as const;\n"


def generated():
    constants = [f"export const CACHE_KEY = {json.dumps(tables.CACHE_KEY)};\n"]
    for module, names in PATTERNS.items():
        constants += [f"export const {name} = {literal(getattr(module, name))};\n" for name in names]
    unstable = [f"[{json.dumps(name)}, {literal(pattern)}]" for name, pattern in prefix_check.UNSTABLE.items()]
    parts = [
        HEADING,
        table("MODEL_CACHES", map(row, MODEL_CACHES)),
        table("CLAUDE_SETTINGS", map(row, tables.CLAUDE_SETTINGS)),
        table("OPENAI_SETTINGS", map(row, tables.OPENAI_SETTINGS)),
        table("FIXES", [f"{kind}: {json.dumps(fix)}" for kind, fix in tables.FIXES.items()], "{}"),
        table("UNSTABLE", unstable),
        "".join(constants),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    COPY.write_text(generated(), encoding="utf-8")
