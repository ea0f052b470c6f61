"""The Python client against the specification's vectors, whose canonical lines no client wrote."""

import json
from pathlib import Path

import pytest

from cachemeter_client.canonical import Canonical
from cachemeter_client.fingerprints import Fingerprints
from cachemeter_client.prompt import Prompt
from tests.support.fingerprint_spec import derive_segments

VECTORS = json.loads((Path(__file__).parents[2] / "client/fingerprint-vectors.json").read_bytes())
each_case = pytest.mark.parametrize("case", VECTORS["cases"], ids=lambda case: case["name"])


@each_case
def test_the_expected_segments_follow_from_the_lines(case):
    assert case["segments"] == derive_segments(VECTORS["key"], case)


@each_case
def test_every_spelling_gives_the_expected_segments(case):
    for request in map(json.loads, case["requests"]):
        prompt = Prompt.of(request, case["form"])
        described = Fingerprints(VECTORS["key"], tool_names=True).describe(request, prompt, None, None)
        if "history" in case["lines"]:
            assert [Canonical(prompt.form).text(message) for message, _ in prompt.messages] == case["lines"]["history"]
        assert described["segments"] == case["segments"]
