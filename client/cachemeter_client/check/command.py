"""`cachemeter-check FILE`."""

import argparse
import io
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from cachemeter_client.check.checker import Checker
from cachemeter_client.check.report import Report, describe_findings
from cachemeter_client.check.request import NotARequest
from cachemeter_client.logs.lines import numbered_lines
from cachemeter_client.logs.score import counted
from cachemeter_client.logs.shape import Problem

PASSED, FAULTS, UNREADABLE = 0, 1, 2
ONE_TO_A_LINE = "Each line must hold one whole request body, as JSON"


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="cachemeter-check",
        description="Checks that an app's requests would hit the prompt cache. It sends nothing.",
        epilog="Exits with 0 if they would, 1 if they would not, and 2 if the file cannot be read.",
    )
    parser.add_argument("file", help="request bodies, one JSON object a line, in the order sent; - is standard input")
    parser.add_argument("--model", help="the model of requests that name none, or one that is unknown")
    options = parser.parse_args(arguments)
    try:
        report = check_file(options.file, options.model)
    except (Problem, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        print(f"cachemeter-check: cannot read {options.file}: {reason}", file=sys.stderr)
        return UNREADABLE
    # Excerpts of a prompt can have characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As when the output goes to `head`.
    with suppress(BrokenPipeError):
        print(describe(report), flush=True)
    return FAULTS if report.findings else PASSED


def check_file(name: str, model: str | None) -> Report:
    if name == "-":
        return check_stream(cast(io.BufferedIOBase, sys.stdin.buffer), model)
    with Path(name).open("rb") as stream:
        return check_stream(stream, model)


def check_stream(stream: io.BufferedIOBase, model: str | None) -> Report:
    checker = Checker(model)
    for number, line in numbered_lines(stream):
        try:
            checker.add(number, parse(number, line))
        except NotARequest as error:
            raise Problem(f"line {number} is not a request body: {error}. {ONE_TO_A_LINE}.") from None
        except RecursionError:
            raise Problem(f"line {number} is nested too deeply.") from None
    if not checker.usage:
        raise Problem("it has no requests.")
    return checker.report()


def parse(number: int, line: bytes) -> Any:
    try:
        return json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Problem(f"line {number} is not UTF-8 text. Save the file as UTF-8, uncompressed.") from None
    except ValueError as error:
        reason = f"{error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        raise Problem(f"line {number} is not valid JSON: {reason}. {ONE_TO_A_LINE}.") from None


def describe(report: Report) -> str:
    lines = [row("Line", "Tokens", "Read", "Written")]
    for usage in report.usage:
        counts = ["?" if count is None else f"{count:,}" for count in (usage.tokens, usage.read, usage.write)]
        lines.append(row(str(usage.request), *counts))
    lines.append("")
    lines += [f"Note: {note}" for note in report.notes]
    if report.findings:
        lines.append(describe_findings(report.findings))
    faults = counted(len(report.findings), "fault") if report.findings else "No faults"
    lines.append(f"{faults} in {counted(len(report.usage), 'request')}. Token counts are estimates.")
    return "\n".join(lines)


def row(*cells: str) -> str:
    return "".join(f"{cell:>10}" for cell in cells)
