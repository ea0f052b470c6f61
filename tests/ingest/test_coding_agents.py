"""A call's coding agent and tags, and one call that arrives by both an agent's telemetry and its log."""

import hashlib
import json
from itertools import permutations
from operator import itemgetter
from uuid import UUID

import pytest

from ingest.models import Label
from projects.models import Project
from tests.analysis.test_recordings import imported
from tests.ingest.test_imported_apps import imported as import_rows
from tests.support.agent_telemetry import claude_event, codex_event, export
from tests.support.api import Api, record

PROMPT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
LOGGED = {"coding_agent": "claude_code", "app": "shop", "app_from": "folder", "conversation": "s"}


def logged(seconds, read, write, agent=None, **fields):
    """As the log's reader gives a call."""
    tags = {"repository": "shop", "branch": "main"} | ({"agent_type": "Explore"} if agent else {})
    ids = {"id": f"msg_{seconds}", "request_id": f"req_{seconds}"}
    split = {"cache_creation": {f"ephemeral_{'5m' if agent else '1h'}_input_tokens": write}}
    return record(seconds, read, write, output=50, agent=agent, tags=tags, extra=split, **LOGGED | ids | fields)


# Two subagents of one kind run side by side. A third starts later, with a longer task, and a fourth with a shorter.
SESSION = [
    logged(0, 0, 20_000),
    logged(10, 0, 9000, "a1"),
    logged(12, 7000, 2500, "a2"),
    logged(20, 9000, 6000, "a1"),
    logged(22, 9500, 3000, "a2"),
    logged(30, 15_000, 9000, "a1"),
    logged(32, 12_500, 500, "a2"),
    logged(40, 20_000, 5000),
    logged(50, 7000, 6200, "a3"),
    logged(60, 13_200, 20_000, "a3"),
    logged(70, 7000, 1100, "a4"),
    logged(80, 25_000, 5000),
    logged(100, 18_000, 6000, compacted=True),
]
OUTCOMES = ["cold_start"] * 2 + ["hit"] * 10 + ["compacted"]
SUMMARIES = [record(seconds, read, 1500, conversation="s") for seconds, read in ((90, 30_000), (110, 18_000))]


def event_of(call, **more):
    source = "agent:builtin:Explore" if call["agent"] else "repl_main_thread"
    return claude_event(call, source, lead=0.2, **{"user.email": "ada@example.com"} | more)


def in_each_order(*steps):
    """The calls that result, which must be the same every time."""
    results = []
    for number, order in enumerate(permutations(steps)):
        api = Api(Project.named(f"order {number}"))
        for step in order:
            step(api)
        results.append(api.calls())
    assert all(calls == results[0] for calls in results)
    return results[0]


def column(calls, name):
    return [call[name] for call in calls]


def test_the_coding_agent_is_stored_filtered_grouped_and_exported(api, browser_client):
    api.send(record(0, id="a", coding_agent="codex"))
    for seconds, agent in ((1, "codex"), (2, None), (3, ["odd"])):
        api.send(record(seconds, id=f"b{seconds}", coding_agent=agent))
    assert column(api.calls(), "coding_agent") == ["codex", "codex", None, None]
    assert api.get("summary", coding_agent="codex")["calls"] == api.get("summary", without="coding_agent")["calls"] == 2
    groups = api.get("query", group_by="coding_agent")["results"]
    assert {row["group"]["coding_agent"]: row["calls"] for row in groups} == {"codex": 2, None: 2}
    exported = b"".join(api.client.get("/api/v1/export").streaming_content).splitlines()
    assert [json.loads(line).get("coding_agent") for line in exported] == ["codex", "codex", None, None]
    table = b"".join(browser_client.get(f"/projects/{api.project.pk}/calls.csv").streaming_content).splitlines()
    assert [line.rpartition(b",")[2] for line in table] == [b"coding_agent", b"codex", b"codex", b"", b""]


def test_a_label_from_before_coding_agents_keeps_its_digest(api):
    api.send(record(app="a", provider="anthropic"), record(app="a", provider="anthropic", coding_agent="codex"))
    as_released = hashlib.md5(b'["a", "claude-sonnet-4-6", null, "anthropic", null]').hexdigest()
    assert Label.objects.get(project=api.project, coding_agent=None).digest == UUID(as_released)


def test_a_log_that_is_imported_again_gains_its_labels_and_changes_no_figure(api):
    api.send(*(call | {"coding_agent": None, "tags": None} for call in SESSION))
    before = api.get("summary")
    assert api.post([call | {"user": "ada"} for call in SESSION]).json()["accepted"] == 0
    assert api.get("summary", coding_agent="claude_code", user="ada", **{"tag.branch": "main"}) == before


def test_tags_are_joined_key_by_key_up_to_a_records_limit(db):
    many = {f"z{number:02}": "1" for number in range(20)}
    versions = [record(n, id="a", tags=tags) for n, tags in enumerate(({"a": "0"}, {"a": "1", "b": "1"}, many))]
    [call] = in_each_order(*(lambda api, version=version: api.send(version) for version in versions))
    assert call["tags"] == {"a": "0", "b": "1"} | dict(list(many.items())[:18])


@pytest.mark.parametrize("ids", [{}, {"request_id": None}], ids=["request ids", "none"])
def test_both_routes_give_the_logs_threads_and_the_telemetrys_user(api, ids):
    session = [call | ids for call in SESSION]
    events = [event_of(call) for call in session]
    calls = in_each_order(lambda api: api.send(*session), lambda api: export(api, events))
    alone = api.send(*session).calls()
    assert column(alone, "outcome") == OUTCOMES
    for name in ("id", "app", "agent", "tags", "outcome", "cost_usd", "unread_tokens", "doubts"):
        assert column(calls, name) == column(alone, name), name
    assert calls[0]["cost_usd"] == "0.120759"  # 3 × $3 + 20,000 × $6 + 50 × $15 per million
    assert set(column(calls, "user")) == {"ada@example.com"}


@pytest.mark.parametrize("in_log", [slice(0), slice(5), slice(5, None), slice(None, None, 2)], ids=str)
def test_a_session_that_is_partly_in_the_log_has_no_false_miss(api, in_log):
    summaries = [claude_event(call | {"request_id": call["timestamp"]}, "compact") for call in SUMMARIES]
    export(api, [event_of(call) for call in SESSION[:-1]] + summaries)
    calls = api.send(*SESSION[in_log], SESSION[-1]).calls()
    assert len(calls) == 15
    assert [outcome for outcome in column(calls, "outcome") if outcome not in ("hit", "cold_start")] == ["compacted"]


def test_a_subagent_that_is_named_only_by_its_kind_can_still_miss(api):
    export(api, [event_of(call) for call in (*SESSION[1:7], logged(900, 0, 24_500, "a1"))])
    last = api.calls()[-1]
    assert (last["outcome"], last["lost_tokens"]) == ("ttl_expired", 24_000)


def test_a_chosen_app_and_a_named_user_replace_telemetrys_defaults(db):
    call = logged(0, 0, 2000, app="chosen", app_from="option", user="ada")
    [stored] = in_each_order(lambda api: api.send(call), lambda api: export(api, [claude_event(call)]))
    assert (stored["app"], stored["user"]) == ("chosen", "ada")


def test_what_claude_codes_telemetry_names(api):
    repository = {"vcs.repository.url.full": "https://example.com/acme/shop.git", "vcs.ref.head.name": "HEAD"}
    full = {f"cachemeter.tag.t{number}": "x" for number in range(20)}
    sent = [
        ("repl_main_thread", repository),
        ("agent:builtin:Plan", {"vcs.repository.name": "shop", "cachemeter.tag.repository": "mine"}),
        ("agent:custom", {"agent.name": "reviewer", "agent_id": "a1", "gen_ai.conversation.id": "a1"}),
        ("compact", {"vcs.ref.head.name": "feat/x", "enduser.id": "ada", "user.email": "other"}),
        (None, {"query_source_safe": "agent.builtin.Explore"}),
        ("compact", full),
    ]
    export(api, [claude_event(logged(n, 0, 0), source, **more) for n, (source, more) in enumerate(sent)])
    calls = api.calls()
    assert column(calls, "tags")[:5] == [
        {"repository": "shop"},
        {"repository": "mine", "agent_type": "Plan"},
        {"agent_type": "reviewer"},
        {"branch": "feat/x", "agent_type": "compact"},
        {"agent_type": "Explore"},
    ]
    assert {(call["conversation"], call["coding_agent"]) for call in calls} == {("s", "claude_code")}
    assert (calls[3]["user"], len(calls[5]["tags"])) == ("ada", 20)


def test_the_manuals_header_works_as_claude_code_sends_it(api):
    header = api.client.defaults["HTTP_AUTHORIZATION"].replace(" ", "%20")
    assert api.post({}, "/v1/logs", Authorization=header).status_code == 200
    assert api.post({}, "/v1/logs", Authorization="Bearer%20wrong").status_code == 401


def codex_call(seconds, conversation="s", prompt=10_000):
    usage = {"input_tokens": prompt, "cached_input_tokens": 8192, "output_tokens": 60}
    named = {"id": f"resp_{conversation}{seconds}", "conversation": conversation, "coding_agent": "codex"}
    return record(seconds, model="gpt-5.5", **LOGGED | named) | {"usage": usage}


def test_codexs_events_each_join_one_call_of_their_own_session(db):
    in_both = [codex_call(0), codex_call(20), codex_call(40, prompt=11_000)]
    only_logged, only_live = [codex_call(1, "other")], [codex_call(2, "third"), codex_call(9000)]
    events = [codex_event(call, **{"user.email": "ada"}) for call in in_both + only_live]

    def send_log(api):
        for call in in_both + only_logged:
            api.send(call)

    def send_events(api):
        for event in events[::-1] * 2:
            export(api, [event], "codex_exec")

    calls = in_each_order(send_log, send_events)
    both, live = ("shop", "ada"), ("codex_exec", "ada")
    assert [(call["app"], call["user"]) for call in calls] == [both, ("shop", None), live, both, both, live]


def test_an_event_joins_the_nearest_call_and_no_distant_one_with_another_output(db):
    logs = [codex_call(600), codex_call(2400), codex_call(9000)]
    longer = codex_call(11_000)
    longer["usage"]["output_tokens"] = 900
    events = [codex_event(call) for call in (codex_call(0), *logs[:2], longer)]
    calls = in_each_order(lambda api: api.send(*logs), lambda api: export(api, events, "codex_exec"))
    assert [call["app"] for call in calls] == ["codex_exec", "shop", "shop", "shop", "codex_exec"]


def test_an_exported_event_still_joins_its_log(api):
    export(api, [codex_event(codex_call(0))], "codex_exec")
    exported = json.loads(b"".join(api.client.get("/api/v1/export").streaming_content))
    for target in (api, Api(Project.named("moved"))):
        assert column(target.send(exported).send(codex_call(0)).calls(), "id") == ["resp_s0"]


def test_telemetry_completes_a_logs_output_but_not_its_model_or_its_passes(api):
    unfinished, advised = logged(0, 0, 2000), logged(9, 2000, 100)
    own = {"type": "message", **advised["usage"]}
    advised["usage"]["iterations"] = [own, {"type": "advisor_message", "input_tokens": 5000, "output_tokens": 700}]
    whole = {"model": "claude-sonnet-4-6[1m]", "output_tokens": 400}
    export(api, [event_of(unfinished, **whole), event_of(advised)])
    calls = api.send(unfinished | {"unfinished": True}, advised).calls()
    assert [(call["model"], call["tokens"]["output"], call["doubts"]) for call in calls] == [
        ("claude-sonnet-4-6", 400, []),
        ("claude-sonnet-4-6", 750, []),
    ]


def test_a_real_log_with_its_telemetry_has_the_figures_of_the_log_alone(api, shared):
    """The events name subagents only by kind, and start just before the log says."""
    folder, both = shared / "data/claude-code/project-17", Api(Project.named("both"))
    imported(api, folder)
    alone = api.calls()
    events = []
    for call in alone:
        usage = dict(zip(PROMPT_KEYS, map(call["tokens"].get, ("fresh", "read", "write")), strict=True))
        events.append(event_of(call | {"usage": usage}))
    export(both, events)
    imported(both, folder)
    assert sum(bool(call["agent"]) for call in alone) > 100
    figures = itemgetter("id", "app", "agent", "outcome", "cost_usd", "lost_usd")
    assert set(map(figures, both.calls())) == set(map(figures, alone))


def test_a_row_without_an_id_keeps_the_id_that_it_had_when_its_coding_agent_was_ignored(api):
    for coding_agent in (None, "codex", ["odd"]):
        import_rows(api, [record(coding_agent=coding_agent)])
    assert column(api.calls(), "coding_agent") == ["codex"]
