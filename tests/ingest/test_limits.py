import gzip
import json
import resource

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pipeline.models import Rollup
from tests.support.api import record

MEGABYTE = 1 << 20
DEEP = '{"model": "m", "content": ' + "[" * 50_000 + "]" * 50_000 + "}"


@pytest.mark.parametrize(
    ("setting", "field", "dimension"),
    [
        ("MAX_APPS", lambda name: {"app": name}, lambda name: {"app": name}),
        ("MAX_MODELS", lambda name: {"model": f"gpt-4o:{name}"}, lambda name: {"model": f"gpt-4o:{name}"}),
        ("MAX_TAG_KEYS", lambda name: {"tags": {name: "x"}}, lambda name: {f"tag.{name}": "x"}),
    ],
    ids=["apps", "models", "tag keys"],
)
def test_a_call_past_a_limit_on_names_is_counted_under_its_own(
    api, browser_client, settings, setting, field, dimension
):
    setattr(settings, setting, 2)
    set_up = f"/projects/{api.project.pk}/setup/"
    api.send(*(record(**field(name)) for name in "ab")).get("summary")
    assert f"CACHEMETER_{setting}" not in browser_client.get(set_up).text
    api.send(record(fresh=100_000, **field("c")))
    assert api.get("summary", **dimension("c"))["tokens"]["fresh"] == 100_000
    assert api.get("summary")["calls"] == 3
    assert f"CACHEMETER_{setting}" in browser_client.get(set_up).text


def test_metrics_group_the_cheapest_apps_past_the_limit(api, settings):
    settings.MAX_APPS = 2
    api.send(*(record(fresh=millions * 10**6, app=f"app {millions}") for millions in (1, 2, 3, 4))).get("summary")
    families = {family.name: family for family in text_string_to_metric_families(api.client.get("/metrics").text)}
    costs = {sample.labels["app"]: sample.value for sample in families["cachemeter_cost_usd"].samples}
    assert costs == {"app 4": 12, "app 3": 9, "other": 9}


def test_metrics_rank_an_app_by_all_its_models(api, settings):
    settings.MAX_APPS = 1
    api.send(record(fresh=4 * 10**6, app="one model"), record(fresh=3 * 10**6, app="two models"))
    api.send(record(fresh=5 * 10**6, app="two models", model="claude-haiku-4-5")).get("summary")
    metrics = api.client.get("/metrics").text
    assert 'app="two models"' in metrics
    assert 'app="one model"' not in metrics


def test_tags_of_other_months_do_not_crowd_a_report(api):
    october, november = "2026-10-05T00:00:00Z", "2026-11-05T00:00:00Z"
    api.send(*(record(fresh=10, tags={f"a{n}": "x"}) | {"timestamp": october} for n in range(25)))
    api.send(record(fresh=10, tags={"team": "x"}) | {"timestamp": november}).get("summary")
    assert list(api.get("reports/2026-11")["by_tag"]) == ["team"]


def test_a_tag_can_have_any_number_of_values(api, browser_client):
    api.send(*(record(n, fresh=100_000, tags={"order": f"o{n}", "team": "x"}) for n in range(300)))
    assert api.get("summary")["cost_usd"] == api.get("summary", tag="team", tag_value="x")["cost_usd"] == "90"
    assert api.get("summary", tag="order", tag_value="o299")["cost_usd"] == "0.3"
    assert Rollup.objects.count() == 1
    assert "The tag “order” has many values" in browser_client.get(f"/projects/{api.project.pk}/setup/").text
    page = browser_client.get(f"/projects/{api.project.pk}/", {"by_tag": "order"})
    rest = page.context["tag_table"].rows[-1]
    assert (rest.name, rest.totals.cost_usd) == ("(290 more)", 87)


@pytest.mark.parametrize("joined", [lambda parts: b"[" + b", ".join(parts) + b"]", b"\n".join], ids=["array", "lines"])
@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (DEEP.encode(), "nested too deeply"),
        (b'{"fresh": ' + b"9" * 5000 + b"}", "digits"),
        (b'{"app": "\xff"}', "UTF-8"),
    ],
    ids=["nesting", "number", "bytes"],
)
def test_a_record_that_stops_the_parser_costs_only_itself(api, joined, bad, error):
    good = json.dumps(record(app='a ], "quoted" \\ [')).encode()
    answer = api.post(joined([good, bad, good])).json()
    [rejected] = answer["rejected"]
    assert (answer["accepted"], rejected["index"]) == (2, 1) and error in rejected["error"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="a running process can be capped only on Linux")
def test_oversized_bodies_under_a_memory_cap(server):
    key = server.key("limits")
    server.post(key, record())
    serving = max(server.child("web").children(), key=lambda process: process.memory_info().rss)
    unlimited = serving.rlimit(resource.RLIMIT_DATA)
    serving.rlimit(resource.RLIMIT_DATA, (serving.memory_info().data + 250 * MEGABYTE, unlimited[1]))
    bodies = [
        (b"0" * 500 * MEGABYTE, 413, "after decompression"),
        (b"[" + b"{}," * 6_000_000 + b"{}]", 413, "objects and lists"),
        (b"[" * 19 * MEGABYTE, 413, "objects and lists"),
        (b"[" + b"0," * 9_000_000 + b"0]", 413, "10,000 records"),
        (b'{"tags": [' + b"1e1," * 4_000_000 + b"0]}", 413, "3,000,000 values"),
        (b"{}\n" + b"11\n" * 6_000_000, 413, "10,000 records"),
        (json.dumps(record(app="x" * 19 * MEGABYTE)).encode(), 422, "at most 256 characters"),
    ]
    try:
        for body, status, reason in bodies:
            headers = {"Authorization": f"Bearer {key}", "Content-Encoding": "gzip"}
            reply = server.http.post("/api/v1/usage", content=gzip.compress(body, 1), headers=headers)
            assert (reply.status_code, reason in reply.text) == (status, True), reply.text
        assert server.post(key, [record(content="x" * 1800)] * 10_000).json()["accepted"] == 10_000
        assert serving.is_running()
    finally:
        serving.rlimit(resource.RLIMIT_DATA, unlimited)
