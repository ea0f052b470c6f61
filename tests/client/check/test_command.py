"""The command, and the manual's recipes."""

import io
import json
import os
import subprocess
import sys
import tomllib
from contextlib import redirect_stdout
from types import SimpleNamespace

import pytest
import yaml

from cachemeter_client.check.command import main
from tests.client.check import javascript_table
from tests.client.check.cases import CASES, ROOT
from tests.conformance.apps.manual import snippet

HEALTHY = [json.dumps(body).encode() for body in CASES["a growing tool loop"]["requests"]]
APP = """
import itertools, os
seconds = itertools.count(1)

class Chat:
    def __init__(self, client):
        self.client, self.history = client, []

    def say(self, content):
        text = f"It is 10:00:0{next(seconds) if os.environ['BROKEN'] else 0}. " + "Be brief. " * 2000
        self.history.append({"role": "user", "content": content})
        if hasattr(self.client, "chat"):
            messages = [{"role": "system", "content": text}, *self.history]
            reply = self.client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message
        else:
            marker = {"cache_control": {"type": "ephemeral"}}
            request = {"model": "claude-sonnet-4-6", "system": [{"type": "text", "text": text, **marker}], **marker}
            reply = self.client.messages.create(**request, max_tokens=9, messages=self.history)
        self.history.append({"role": "assistant", "content": reply.content})
"""


@pytest.fixture
def check(tmp_path, capsys):
    def run(content, *options):
        (path := tmp_path / "requests.jsonl").write_bytes(content)
        status = main([str(path), *options])
        output = capsys.readouterr()
        return SimpleNamespace(status=status, out=output.out, err=output.err)

    return run


@pytest.mark.parametrize(("start", "separator"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n"), (b"", b" \r")])
def test_a_healthy_file_passes_however_its_lines_end(check, start, separator):
    result = check(start + separator.join(HEALTHY))
    assert result.status == 0
    assert result.out.splitlines()[1].split() == ["1", "6,201", "0", "6,201"]
    assert "No faults in 3 requests" in result.out


def test_standard_input(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\n".join(HEALTHY))))
    assert main(["-"]) == 0
    assert "3 requests" in capsys.readouterr().out


def test_output_that_a_caller_captures_as_text(check):
    with redirect_stdout(io.StringIO()) as output:
        assert check(b"\n".join(HEALTHY)).status == 0
    assert "3 requests" in output.getvalue()


def test_a_fault_is_named_by_its_line(check):
    first, second = (json.dumps(body) for body in CASES["tools are reordered"]["requests"])
    result = check(f"\n{first}\n\n{second}\n".encode())
    assert result.status == 1
    assert "Request 4, tools[0]: the tools changed since request 2" in result.out


def test_the_model_option(check):
    content = json.dumps(CASES["a body for Bedrock is given its model"]["requests"][0]).encode()
    assert (check(content).status, check(content, "--model", "claude-haiku-4-5").status) == (0, 1)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (HEALTHY[1][:-9], "is not valid JSON"),
        (b"[" + HEALTHY[1] + b"]", "is not a request body: it is not an object"),
        (b'{"id": "msg_1", "usage": {"input_tokens": 3}}', "is not a request body: it has no messages"),
        (b'{"model": "gpt-4o", "messages": []}', "is not a request body: it has no messages"),
        (b'{"model": "gpt-4o", "messages": "Hi"}', "is not a request body: its messages are not a list"),
        (b'{"model": "gpt-4o", "messages": ["Hi"]}', "is not a request body: a tool, a message or a block"),
        (b'{"input": [{"role": "user", "content": [3]}]}', "is not a request body: a tool, a message or a block"),
        (b'{"messages": [{"role": "user", "content": {"text": "Hi"}}]}', "is not a request body: its tools, its"),
        ('{"input": "café"}'.encode("cp1252"), "is not UTF-8"),
        (b"[" * 100_000, "is nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_line_that_cannot_be_read(check, line, reason):
    result = check(b"\n".join([HEALTHY[0], line, HEALTHY[2]]))
    assert (result.status, result.out) == (2, "")
    assert f"line 2 {reason}" in result.err


def test_an_empty_or_missing_file_does_not_pass(check, tmp_path, capsys):
    result = check(b"\n \n")
    assert result.status == 2 and "no requests" in result.err
    assert main([str(tmp_path / "missing.jsonl")]) == 2
    assert "No such file" in capsys.readouterr().err


def test_the_javascript_client_has_the_same_tables():
    assert javascript_table.COPY.read_text(encoding="utf-8") == javascript_table.generated()


@pytest.mark.parametrize("sdk", ["anthropic.Anthropic", "openai.OpenAI"])
def test_the_recipe_passes_only_a_healthy_app(sdk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(APP, app := {})
    monkeypatch.setitem(sys.modules, "app", SimpleNamespace(Chat=app["Chat"]))
    exec("import openai\n" + snippet("docs/check.md", "MockTransport").replace("anthropic.Anthropic", sdk), names := {})
    monkeypatch.setenv("BROKEN", "")
    names["test_the_prompt_caches"]()
    monkeypatch.setenv("BROKEN", "yes")
    with pytest.raises(AssertionError, match=r"Request 2, .*a timestamp differs"):
        names["test_the_prompt_caches"]()


def test_the_ci_job_fails_a_broken_app_as_the_manual_shows(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "test_cache.py").write_text(snippet("docs/check.md", "MockTransport"))
    # In place of the job's first step, which installs the client.
    entry = tomllib.loads((ROOT / "client/pyproject.toml").read_text())["project"]["scripts"]["cachemeter-check"]
    script = tmp_path / "cachemeter-check"
    script.write_text(f"#!{sys.executable}\nimport pkgutil\nraise SystemExit(pkgutil.resolve_name({entry!r})())")
    script.chmod(0o755)
    path = os.pathsep.join([str(tmp_path), f"{sys.prefix}/bin", os.defpath])
    environment = {"PATH": path, "BROKEN": "yes", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONUTF8": "1"}

    steps = yaml.safe_load(snippet("docs/check.md", "runs-on"))["jobs"]["prompt-cache"]["steps"]
    commands = [step["run"] for step in steps if "run" in step][1:]
    options = {"cwd": tmp_path, "env": environment, "capture_output": True, "encoding": "utf-8"}
    tests, command = (subprocess.run(["sh", "-c", command], **options) for command in commands)
    assert (tests.returncode, command.returncode) == (1, 1)
    assert f"$ {commands[1]}\n{command.stdout}" == snippet("docs/check.md", "$ cachemeter-check")
