"""`./run bench`: every measure beside its baseline, in one run, on a database of its own."""

import os
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path

import click

PARTS = ("idle", "first-minute", "history", "ingest", "twins", "live", "report", "shipping")
ON_REQUEST = ("busy-month",)
KEEP = "Keep the database and the results in this folder. The same command then carries on where it stopped."


@click.command()
@click.option("--small", default=1_000_000, show_default=True, help="Calls in a year.")
@click.option("--large", type=int, help="Then measure a second year, of this many calls.")
@click.option("--logs", type=click.Path(exists=True, path_type=Path), help="Claude Code logs, to time reading them.")
@click.option("--only", type=click.Choice(PARTS + ON_REQUEST), multiple=True, help="Run only these parts.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help=KEEP)
def main(small: int, large: int | None, logs: Path | None, only: tuple[str, ...], keep: Path | None) -> None:
    """This needs about 2 GB of disk for each million calls."""
    if "shipping" in only and not logs:
        raise click.UsageError("The part `shipping` needs --logs.")
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory(prefix="cachemeter-bench-", dir="/tmp") as name:
        folder = Path(name).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o755)
        use_own_database(folder)
        from cachemeter import paths, startup

        with startup.database():
            from bench import report

            report.run(folder, [small, large] if large else [small], logs, only or PARTS)
        shutil.rmtree(paths.socket_dir())


def use_own_database(folder: Path) -> None:
    for name in list(os.environ):
        if name.startswith(("CACHEMETER_", "DATABASE_URL", "REDIS_URL")):
            del os.environ[name]
    os.environ["CACHEMETER_DATA_DIR"] = str(folder / "data")


main()
