"""`cachemeter-mcp` as the manual starts it, with the SDK's own client and a real server."""

import asyncio
import json
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

from mcp import Client, StdioServerParameters

from cachemeter_client.mcp_server.server import ReadApi, build
from tests.conformance.apps.manual import snippet
from tests.support.api import record
from tests.support.servers import free_port

PROGRAM = str(Path(sys.executable).with_name("cachemeter-mcp"))
# Each call comes 15 minutes after the last, and writes its 200,000 tokens again.
CALLS = 20


def as_the_manual_says(url, key):
    text = snippet("docs/mcp.md", "mcpServers").replace("http://127.0.0.1:8000", url).replace("YOUR_KEY", key)
    settings = json.loads(text)["mcpServers"]["cachemeter"]
    command = str(Path(sys.executable).with_name(settings["command"]))
    return StdioServerParameters(command=command, env=settings["env"] | {"NO_PROXY": "*"})


def test_an_agent_learns_what_its_cache_lost_and_gets_the_fix(server):
    key, now = server.key("asked by an agent"), time.time()
    calls = [record(write=200_000, fresh=0, app="bot", conversation="c", user="u-17") for _ in range(CALLS)]
    server.post(key, [call | {"timestamp": now - 900 * n} for n, call in enumerate(calls)])
    server.post(key, record(fresh=1000, user="other") | {"timestamp": now})
    server.get(key)

    async def session():
        async with Client(as_the_manual_says(server.url, key)) as client:

            async def ask(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            tools = (await client.list_tools()).tools
            assert len(tools) == 4 and all(tool.annotations.read_only_hint for tool in tools)

            losses = await ask("cache_losses", filters={"user": "u-17"})
            # Written at $3.75 a million, where reading costs $0.30.
            assert (losses["calls"], Decimal(losses["lost_usd"])) == (CALLS, 19 * Decimal("0.2") * Decimal("3.45"))
            assert list(losses["causes"]) == ["ttl_expired"]

            spending = await ask("spending", group_by="user", limit=1)
            assert [(row["group"], row["cost_usd"]) for row in spending["results"]] == [({"user": "u-17"}, "15")]
            assert spending["rest"]["cost_usd"] == "0.003"

            [first, *_] = (await ask("list_fixes"))["fixes"]
            assert (first["app"], first["key"]) in [("bot", "move_to_1h"), ("bot", "keep_warm")]
            assert "cache" in (await ask("get_fix", key=first["key"], app="bot"))["snippet"]

            assert "no fix 'magic'" in await ask("get_fix", key="magic", app="bot")
            assert "no filter 'usr'" in await ask("cache_losses", filters={"usr": "u-17"})
            assert "group_by cannot be 'colour'" in await ask("spending", group_by="colour")

    asyncio.run(session())


def test_a_wrong_key_or_a_server_that_is_away_is_said_plainly(server):
    async def error_of(url):
        async with Client(build(ReadApi(url, "wrong"))) as client:
            result = await client.call_tool("cache_losses", {})
            assert result.is_error
            return result.content[0].text

    assert "answered 401" in asyncio.run(error_of(server.url))
    assert "not as Cachemeter does" in asyncio.run(error_of(f"{server.url}/elsewhere"))
    assert "did not answer" in asyncio.run(error_of(f"http://127.0.0.1:{free_port()}"))


def test_it_says_which_settings_it_lacks():
    result = subprocess.run([PROGRAM], env={}, capture_output=True, text=True)
    assert result.returncode == 1 and "CACHEMETER_URL" in result.stderr
