"""Commands that run the server or one of its processes."""

import os
from collections.abc import Callable
from typing import Any

import click

from cachemeter import processes, startup, web_server
from cachemeter.launcher.children import MARK


def address_options(command: Callable[..., None]) -> Callable[..., Any]:
    host = click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
    port = click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
    return host(port(command))


@click.command()
@address_options
@click.option("--demo", is_flag=True, help="Create a project of simulated traffic, once.")
def serve(host: str, port: int, demo: bool) -> None:
    """Run the database, web server, worker and beat."""
    from cachemeter import serve as launcher

    launcher.serve(host, port, demo)


@click.command()
@address_options
@click.option("--workers", default=1, show_default=True, type=click.IntRange(1), help="Web processes.")
def web(host: str, port: int, workers: int) -> None:
    """Migrate, then run only the web server. Needs DATABASE_URL."""
    if MARK not in os.environ:
        if not os.environ.get("DATABASE_URL"):
            raise click.UsageError("`web` needs DATABASE_URL. On one machine, use `cachemeter serve`.")
        with startup.database():
            startup.announce(host, port)
    web_server.run(host, port, workers)


@click.command()
def worker() -> None:
    """Run only a Celery worker."""
    from cachemeter.worker import run

    startup.load_django()
    run()


@click.command()
def beat() -> None:
    """Run only Celery beat."""
    startup.load_django()
    processes.beat()


@click.command()
@click.argument("process", type=click.Choice(["worker", "beat"]))
def alive(process: str) -> None:
    """A health check: fail unless PROCESS has handled a task in the last minute."""
    if not processes.is_alive(process):
        raise click.ClickException(f"The {process} has handled no task in the last minute.")


@click.command(hidden=True)
def demo() -> None:
    with startup.database(migrated=False):
        from cachemeter.demo.project import create_once

        create_once()


COMMANDS = [serve, web, worker, beat, alive, demo]
