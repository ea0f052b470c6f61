"""`cachemeter-mcp`. The SDK is an extra, so it is imported only once it is known to be there."""

import argparse
import os
import sys
from importlib.util import find_spec


def main() -> None:
    argparse.ArgumentParser(
        prog="cachemeter-mcp",
        description="A read-only MCP server on standard input and output. It reads CACHEMETER_URL and CACHEMETER_KEY.",
    ).parse_args()
    if find_spec("mcp") is None:
        sys.exit("cachemeter-mcp needs Python 3.11 or later, and the client's extra: cachemeter-client[mcp].")
    url, key = os.environ.get("CACHEMETER_URL", "").rstrip("/"), os.environ.get("CACHEMETER_KEY", "").strip()
    if not url.startswith(("http://", "https://")) or not key:
        sys.exit("Set CACHEMETER_URL to the server's http(s) address, and CACHEMETER_KEY to a key of scope read.")
    from cachemeter_client.mcp_server.server import ReadApi, build

    build(ReadApi(url, key)).run()
