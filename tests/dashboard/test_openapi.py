import subprocess
import sys

from tests.projects.test_routes import PERSONAL, PUBLIC, all_routes
from tests.support.api import openai_record, record

# A record that fits its schema can still be rejected for what it says, and one with a surplus is accepted.
NOT_PROMISED = "positive_data_acceptance,negative_data_rejection"


def test_every_route_for_programs_is_described(client, db):
    pages = PERSONAL | PUBLIC - {"healthz"}
    routes = {route for route in all_routes() if route not in pages and not route.startswith("projects/")}
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    assert paths.keys() == {"/" + route.replace("<", "{").replace(">", "}") for route in routes}
    reference = client.get("/api/").text
    assert all(path in reference for path in paths)


def test_schemathesis_finds_nothing(server, tmp_path):
    key = server.key("schemathesis")
    calls = [record(n * 400, write=9000, conversation="c", tags={"team": "a"}) for n in range(3)]
    server.post(key, [*calls, openai_record(0, 5000, 0), record(model="unpriced")])
    server.get(key)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/v1/openapi.json"]
    options = ["--header", f"Authorization: Bearer {key}", "--exclude-checks", NOT_PROMISED]
    quick = [
        "--seed",
        "1",
        "--max-examples",
        "15",
        "--phases",
        "examples,coverage,fuzzing",
        "--generation-database",
        "none",
    ]
    result = subprocess.run([*command, *options, *quick], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
