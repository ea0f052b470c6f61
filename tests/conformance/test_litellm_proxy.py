"""LiteLLM's proxy, with both of the manual's callbacks at once. Each reports to a project of its own."""

import json
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
import yaml

from tests.conformance import building, metered
from tests.conformance.apps.manual import snippet
from tests.conformance.protocols import openai_chat
from tests.conformance.proxy_requests import REQUESTS, messages_request
from tests.conformance.rig import Rig, both_ways
from tests.conformance.scenario import BEDROCK_CLAUDE, CLAUDE, GEMINI, GPT, STEPS, charge_for
from tests.support.servers import eventually, free_port, started

MODELS = {
    "anthropic": f"anthropic/{CLAUDE}",
    "openai": f"openai/{GPT}",
    "gemini": f"gemini/{GEMINI}",
    "bedrock": f"bedrock/{BEDROCK_CLAUDE}",
}
# The proxy's own API, then the provider behind it.
PROXY_APPS = both_ways(
    *(f"chat-{name}" for name in MODELS), "messages-anthropic", "messages-bedrock", "responses-openai"
)
BROKEN_APPS = ["chat-anthropic-broken-plain", "messages-bedrock-broken-streamed"]
HELD_APPS = both_ways("held-openai")
PASSED_THROUGH = "passed_through-plain"
MASTER_KEY = "sk-conformance-master-key"
BATCH = {
    "id": "batch_1",
    "object": "batch",
    "endpoint": "/v1/chat/completions",
    "status": "completed",
    "completion_window": "24h",
    "created_at": 1793696400,
    "input_file_id": "file-requests",
    "output_file_id": "file-results",
}


class Relay(BaseHTTPRequestHandler):
    """Stands between the proxy and Cachemeter, and answers the first delivery with 503. Also serves a batch."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.server.refused:
            self.server.refused = json.loads(body)
            self.answer(503, b"{}")
            return
        headers = {"Authorization": self.headers["Authorization"]}
        reply = self.server.cachemeter.post(self.path, content=body, headers=headers)
        self.server.payloads += json.loads(body)
        self.server.rejected += [rejection["error"] for rejection in reply.json()["rejected"]]
        self.answer(reply.status_code, reply.content)

    def do_GET(self):
        if "/batches/" in self.path:
            self.answer(200, json.dumps(BATCH).encode())
            return
        bodies = [openai_chat.reply(charge_for(GPT, step, "30m"), None) for step in range(STEPS)]
        lines = [{"custom_id": str(n), "response": {"status_code": 200, "body": body}} for n, body in enumerate(bodies)]
        self.answer(200, "\n".join(map(json.dumps, lines)).encode())

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def relay(server):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as http:
        http.url = f"http://127.0.0.1:{http.server_port}"
        http.cachemeter, http.refused, http.payloads, http.rejected = server.http, [], [], []
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield http
        http.shutdown()


def configuration(rig, relay):
    recipe = snippet("docs/sending.md", "callback_settings")
    recipe = recipe.replace("http://127.0.0.1:8000", relay.url).replace("YOUR_KEY", rig.key)
    # Without a model in its id, a batch is fetched from the first of OpenAI's deployments.
    models = [{"model_name": "batches", "litellm_params": {"model": MODELS["openai"], "api_base": relay.url}}]
    for app in PROXY_APPS + BROKEN_APPS + HELD_APPS:
        settings = {"model": MODELS[app.split("-")[1]], "api_base": f"{rig.provider.url}/{app}"}
        models.append({"model_name": app, "litellm_params": settings})
    config = yaml.safe_load(recipe) | {"model_list": models, "general_settings": {"master_key": MASTER_KEY}}
    with_client = yaml.safe_load(snippet("docs/integrations.md", "litellm_settings"))
    config["litellm_settings"]["callbacks"] += with_client["litellm_settings"]["callbacks"]
    config["litellm_settings"]["turn_off_message_logging"] = True
    return yaml.safe_dump(config)


@contextmanager
def running_proxy(rig, relay, variables):
    port, log, config = free_port(), rig.home / "proxy.log", rig.home / "config.yaml"
    config.write_text(configuration(rig, relay))
    command = [building.built("frameworks") / "bin/litellm", "--config", config, "--host", "127.0.0.1"]
    with log.open("w") as output:
        process = subprocess.Popen([*command, "--port", str(port)], env=variables, stdout=output, stderr=output)
    with started(process):
        eventually(lambda: "Uvicorn running" in log.read_text() or process.poll() is not None, seconds=300)
        assert process.poll() is None, log.read_text()
        headers = {"Authorization": f"Bearer {MASTER_KEY}"}
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=90) as proxy:
            yield proxy


@pytest.fixture(scope="module")
def client_rig(rig):
    """For the project that the client's callback reports to."""
    return Rig(rig.server, rig.provider, "litellm_with_client", rig.home)


def play(proxy, app):
    api, provider, *_, mode = app.split("-")
    for step in range(STEPS):
        instructions = f"You help customers. It is {time.time()}." if app in BROKEN_APPS else "You help customers."
        path, body = REQUESTS[api](step, provider, instructions)
        body |= {"model": app, "stream": mode == "streamed", "user": "u-17", "metadata": {"app": app}}
        headers = {"x-litellm-tags": "plan:pro"}
        if mode == "streamed":
            headers["x-litellm-session-id"] = app
        else:
            body["metadata"]["session_id"] = app
        reply = proxy.post(path, json=body, headers=headers)
        assert reply.status_code == 200, reply.text


def play_held_history(proxy, wiretap, app):
    body = {"model": app, "stream": app.endswith("streamed"), "metadata": {"app": app}, "instructions": "Be brief."}
    reply = proxy.post("/v1/responses", json=body | {"input": "Where is my order?"})
    response_id = re.findall(r'"id": ?"(resp_[^"]+)"', reply.text)[-1]
    eventually(lambda: wiretap.records(app))
    proxy.post("/v1/responses", json=body | {"input": "And the other?", "previous_response_id": response_id})


def play_passing_through(proxy):
    for step in range(STEPS):
        path, body = messages_request(step, "anthropic", "You help customers.")
        proxy.post(f"/anthropic{path}", json=body | {"model": CLAUDE, "litellm_metadata": {"app": PASSED_THROUGH}})


@pytest.fixture(scope="module")
def proxied(rig, relay, client_rig, wiretap):
    apps = PROXY_APPS + BROKEN_APPS
    addresses = {"CACHEMETER_URL": wiretap.url, "ANTHROPIC_API_BASE": f"{rig.provider.url}/{PASSED_THROUGH}"}
    with running_proxy(rig, relay, client_rig.variables | addresses) as proxy:
        play_passing_through(proxy)
        for app in HELD_APPS:
            play_held_history(proxy, wiretap, app)
        for app in apps:
            play(proxy, app)
        assert proxy.get("/v1/batches/batch_1").status_code == 200
        eventually(lambda: len(relay.payloads) > sum(map(len, rig.provider.bills.values())))
    return rig


@pytest.mark.parametrize("app", PROXY_APPS)
def test_the_proxy_matches_the_bill(proxied, app):
    if app.startswith("messages") and app.endswith("streamed"):
        proxied.assert_matches_bill(app)  # LiteLLM times these from their first byte
    else:
        proxied.assert_conforms(app)
    # Streamed apps name their session in a header, which LiteLLM passes on only for Chat.
    conversation = app if app.startswith("chat") or app.endswith("plain") else None
    assert {(call["user"], call["conversation"]) for call in proxied.calls(app)} == {("u-17", conversation)}


@pytest.mark.parametrize("app", PROXY_APPS)
def test_the_clients_callback_matches_the_bill_and_shows_no_change(proxied, client_rig, wiretap, app):
    metered.assert_healthy(client_rig, wiretap, app)
    labels = [(call["user"], call["conversation"], call["tags"]) for call in client_rig.calls(app)]
    assert labels == [("u-17", app, {"plan": "pro"})] * STEPS


@pytest.mark.parametrize("app", BROKEN_APPS)
def test_a_timestamp_shows_as_a_changed_system_prompt(proxied, client_rig, app):
    metered.assert_system_prompt_changed(client_rig, app)


def test_a_pass_through_route_has_fingerprints(proxied, client_rig, wiretap):
    metered.assert_healthy(client_rig, wiretap, PASSED_THROUGH)
    assert {call["user"] for call in client_rig.calls(PASSED_THROUGH)} == {None}


@pytest.mark.parametrize("app", HELD_APPS)
def test_a_history_that_the_provider_holds_is_one_conversation(proxied, wiretap, app):
    metered.assert_carried_on(wiretap, app)


def test_a_call_that_comes_by_both_callbacks_counts_once(proxied, client_rig, relay, server):
    before = server.get(client_rig.key)
    headers = {"Authorization": f"Bearer {client_rig.key}"}
    reply = server.http.post("/api/v1/litellm", json=relay.payloads, headers=headers).json()
    after = server.get(client_rig.key)
    assert (reply["accepted"], reply["duplicates"]) == (0, before["calls"])
    assert (after["calls"], after["cost_usd"]) == (before["calls"], before["cost_usd"])


def test_a_503_loses_nothing(proxied, relay):
    assert relay.refused
    assert all(payload in relay.payloads for payload in relay.refused)


def test_a_whole_batch_is_skipped_with_what_to_do(proxied, relay, server):
    assert relay.rejected == []
    with server.database() as database:
        [(reason,)] = database.execute(
            "SELECT DISTINCT reason FROM ingest_rejection WHERE source = 'LiteLLM'"
        ).fetchall()
    assert "import the batch's results file" in reason
