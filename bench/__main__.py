"""`./run bench`: every measure beside its baseline, in one run, on a database of its own."""

import os
import shutil
import tempfile
from pathlib import Path

import click

PARTS = ("idle", "first-minute", "history", "ingest", "twins", "live", "report", "shipping")
ON_REQUEST = ("busy-month",)


@click.command()
@click.option("--small", default=1_000_000, show_default=True, help="Calls in a year.")
@click.option("--large", type=int, help="Then measure a second year, of this many calls.")
@click.option("--logs", type=click.Path(exists=True, path_type=Path), help="Claude Code logs, to time reading them.")
@click.option("--only", type=click.Choice(PARTS + ON_REQUEST), multiple=True, help="Run only these parts.")
def main(small: int, large: int | None, logs: Path | None, only: tuple[str, ...]) -> None:
    """This needs about 2 GB of disk for each million calls."""
    if "shipping" in only and not logs:
        raise click.UsageError("The part `shipping` needs --logs.")
    with tempfile.TemporaryDirectory(prefix="cachemeter-bench-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        for name in [name for name in os.environ if name.startswith(("CACHEMETER_", "DATABASE_URL", "REDIS_URL"))]:
            del os.environ[name]
        os.environ["CACHEMETER_DATA_DIR"] = f"{folder}/data"
        from cachemeter import paths, startup

        with startup.database():
            from bench import report

            report.run(Path(folder), [small, large] if large else [small], logs, only or PARTS)
        shutil.rmtree(paths.socket_dir())


main()
