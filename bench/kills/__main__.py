"""`python -m bench.kills`: a seeded fault run, on services of its own."""

import shutil
import tempfile
from pathlib import Path

import click

from bench.kills import trial


@click.command()
@click.option("--seed", default=1, show_default=True, help="Decides the calls, the victims and the pauses.")
@click.option("--kills", default=200, show_default=True, type=click.IntRange(1))
def main(seed: int, kills: int) -> None:
    """Kill the web server, worker, beat, Redis and PostgreSQL under load, then compare what was sent and stored."""
    if not shutil.which("redis-server"):
        raise click.ClickException("This needs redis-server on the PATH.")
    folder = Path(tempfile.mkdtemp(prefix="cachemeter-kills-", dir="/tmp"))
    folder.chmod(0o755)
    click.echo(f"The database and logs are in {folder}, which is kept only if the run fails.", err=True)
    result = trial.run(folder, seed, kills)
    click.echo(result.describe())
    if result.problems:
        raise click.ClickException("\n".join(result.problems))
    shutil.rmtree(folder)


main()
