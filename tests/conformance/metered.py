"""What must hold of every route through the Python client. `playing.App` explains the apps' names."""

import json
from itertools import pairwise

from cachemeter_client.fingerprints import Fingerprints
from cachemeter_client.prompt import Prompt

# From the apps' system prompt, question, tool and tool result, and from the provider's thinking and answer.
PRIVATE = (b"help customers", b"my order", b"look_up", b"Finds the", b"shipped", b"Let me see")


def assert_healthy(rig, wiretap, app, sees_the_body=True, times_first_token=True):
    """The right dollars, and fingerprints which show a history that only grows."""
    rig.assert_conforms(app)
    records = wiretap.records(app)
    assert not [word for word in PRIVATE for body in wiretap.bodies if word in body]
    assert len({record["conversation"] for record in records}) == 1
    for earlier, later in pairwise(record["segments"] for record in records):
        assert [segment["name"] for segment in later] == ["tools", "system", "history"]
        assert later[:2] == earlier[:2]
        assert later[2]["extends"] == earlier[2]["hash"] != later[2]["hash"]
    calls = rig.calls(app)
    assert [(call["outcome"], call["changed"]) for call in calls[1:]] == [("hit", None)] * 2
    for call, charge in zip(calls, rig.bill(app), strict=True):
        assert call["duration_ms"] is not None
        assert (call["first_token_ms"] is not None) == (charge.streamed and times_first_token)
    if sees_the_body:
        assert_hashes_what_the_provider_got(rig, records, app)


def assert_hashes_what_the_provider_got(rig, records, app):
    for record, charge in zip(records, rig.bill(app), strict=True):
        prompt = Prompt.of(charge.request, charge.form)
        expected = Fingerprints(rig.key).describe(charge.request, prompt, None, None)["segments"]
        assert hashes(record["segments"]) == hashes(expected)


def hashes(segments):
    return [(segment["scheme"], segment["hash"]) for segment in segments]


def assert_system_prompt_changed(rig, app):
    rig.assert_conforms(app)
    verdicts = [(call["outcome"], call["certainty"], call["changed"]) for call in rig.calls(app)[1:]]
    assert verdicts == [("prefix_changed", "confirmed", "system")] * 2


def assert_carried_on(wiretap, app):
    """Of two calls, where the second names the first as its previous response."""
    first, second = wiretap.records(app)
    assert first["conversation"] == second["conversation"]
    assert second["segments"] == first["segments"][:1]


def told(rig, app):
    """What an app passed to `App.tell`."""
    lines = [line for line in rig.output.splitlines() if line.startswith(f"{app} tells ")]
    assert lines, rig.output
    return json.loads(lines[0].partition(" tells ")[2])
