"""The command line of `cachemeter-ship`."""

import argparse
import os
from pathlib import Path

from cachemeter_client.logs.records import Choices, checked_choices

DESCRIPTION = """Sends the token counts in coding agents' logs to Cachemeter: counts and names, never prompts, code or
full paths. It remembers how far it got. Set CACHEMETER_URL to the server, and CACHEMETER_KEY to a write key."""
EXIT_CODES = """Exit codes: 0, all is sent; 1, something was rejected, or no logs were found; 2, an option, the URL or
the key is wrong; 3, the server is away."""


class Options(argparse.Namespace):
    paths: list[Path]
    watch: bool
    dry_run: bool
    again: bool
    url: str
    key: str
    choices: Choices


def parse_options(arguments: list[str] | None) -> Options:
    """Exits with 2 if they are wrong."""
    parser = argparse.ArgumentParser("cachemeter-ship", description=DESCRIPTION, epilog=EXIT_CODES)
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="Files or folders. Default: where each agent keeps its logs.",
    )
    add("--watch", action="store_true", help="Keep following the logs.")
    add("--user", metavar="NAME", help="Whose calls these are.")
    add("--tag", action="append", default=[], metavar="KEY=VALUE", help="A tag for every call. May be repeated.")
    add("--app", metavar="NAME", help="The app of new calls. Default: the working directory's name.")
    add("--dry-run", action="store_true", help="Print the records that would be sent. Send and remember nothing.")
    add("--again", action="store_true", help="Send the files from their start. The server counts no call twice.")
    add("--url", default=os.environ.get("CACHEMETER_URL", ""), help="Default: $CACHEMETER_URL.")
    add("--key", default=os.environ.get("CACHEMETER_KEY", ""), help="Default: $CACHEMETER_KEY.")
    options = parser.parse_intermixed_args(arguments, Options())

    try:
        options.choices = checked_choices(options.app, options.user, options.tag)
    except ValueError as error:
        parser.error(str(error))
    for path in options.paths:
        if not os.path.isdir(path) and not os.path.isfile(path):  # noqa: PTH112, PTH113 (Path's own can raise)
            parser.error(f"there is no file or folder {path}")
    for name, value in (("CACHEMETER_URL", options.url), ("CACHEMETER_KEY", options.key)):
        if not value and not options.dry_run:
            parser.error(f"set {name}, as on the project's Set-up page, or try --dry-run")
    return options
