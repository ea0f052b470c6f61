"""The `cachemeter` command. Models are imported inside commands, once Django is loaded."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import click

from cachemeter import backups, processes, startup
from cachemeter.bill_commands import bills
from cachemeter.launcher.children import MARK
from cachemeter.project_names import existing_project, project_named


@click.group()
@click.version_option(package_name="cachemeter")
def main() -> None:
    """What prompt caching saves you, and what each miss cost."""


main.add_command(bills)


def address_options(command: Callable[..., None]) -> Callable[..., Any]:
    host = click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
    port = click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
    return host(port(command))


@main.command()
@address_options
@click.option("--demo", is_flag=True, help="Create a project of simulated traffic, once.")
def serve(host: str, port: int, demo: bool) -> None:
    """Run the database, web server, worker and beat."""
    from cachemeter import serve as launcher

    launcher.serve(host, port, demo)


@main.command()
@address_options
@click.option("--workers", default=1, show_default=True, type=click.IntRange(1), help="Web processes.")
def web(host: str, port: int, workers: int) -> None:
    """Migrate, then run only the web server. Needs DATABASE_URL."""
    if MARK not in os.environ:
        if not os.environ.get("DATABASE_URL"):
            raise click.UsageError("`web` needs DATABASE_URL. On one machine, use `cachemeter serve`.")
        with startup.database():
            startup.announce(host, port)
    processes.web(host, port, workers)


@main.command()
def worker() -> None:
    """Run only a Celery worker."""
    startup.load_django()
    processes.worker()


@main.command()
def beat() -> None:
    """Run only Celery beat."""
    startup.load_django()
    processes.beat()


@main.command()
@click.argument("process", type=click.Choice(["worker", "beat"]))
def alive(process: str) -> None:
    """A health check: fail unless PROCESS has handled a task in the last minute."""
    if not processes.is_alive(process):
        raise click.ClickException(f"The {process} has handled no task in the last minute.")


@main.command(hidden=True)
def demo() -> None:
    with startup.database(migrated=False):
        from cachemeter.demo.project import create_once

        create_once()


@main.group()
def key() -> None:
    """API keys."""


@key.command("create")
@click.argument("project")
@click.option("--scope", type=click.Choice(["write", "read", "all"]), default="write", show_default=True)
def create_key(project: str, scope: str) -> None:
    """Print a new key for PROJECT, creating the project if it is new."""
    with startup.database():
        from projects.models import ApiKey

        click.echo(ApiKey.issue(project_named(project), scope))


@main.command()
@click.argument("change", type=click.Choice(["disable", "enable"]))
@click.argument("name")
def user(change: str, name: str) -> None:
    """Switch the account NAME off or on. Off ends its sessions and withdraws its invitations."""
    with startup.database():
        from projects.models import Invitation, User

        if not User.objects.filter(username=name).update(is_active=change == "enable"):
            raise click.UsageError(f"There is no account named {name!r}.")
        Invitation.objects.filter(issued_by__is_active=False).delete()


@main.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--project", help="Import into this project on this machine, creating it if it is new.")
@click.option("--url", help="Send token counts to this Cachemeter server instead.")
@click.option("--key", envvar="CACHEMETER_KEY", help="A write key for --url. Default: $CACHEMETER_KEY.")
@click.option("--watch", is_flag=True, help="Keep following the files as they grow.")
@click.option("--app", help="For agent logs, and records that name no app. A stored call that has one keeps it.")
@click.option("--user", help="Whose calls these are, for agent logs and records that name no user.")
@click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="A tag for every call. May be repeated.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date like 01/02/2026.")
@click.option("--tz", default="UTC", show_default=True, help="The zone of a table's times without offset.")
def import_files(
    paths: tuple[Path, ...], project: str | None, url: str | None, key: str | None, watch: bool, **reading: Any
) -> None:
    """Import agent logs and databases, JSON, JSON Lines or CSV, from files or folders. Safe to repeat."""
    from cachemeter import importing

    options = importing.reading_options(**reading)
    if url and key and not project:
        importing.run(paths, importing.remote(url, key), options, watch)
    elif project and not url:
        with startup.database():
            importing.run(paths, importing.local(project_named(project)), options, watch)
    else:
        raise click.UsageError("Give either --project, or --url with --key.")


@main.command()
@click.argument("project")
@click.option("--output", "-o", type=click.File("wb"), default="-", help="Default: standard output.")
def export(project: str, output: IO[bytes]) -> None:
    """Write PROJECT's calls as JSON Lines, which `import` reads back."""
    with startup.database():
        from dashboard.export import record_lines
        from stats.calls import pages
        from stats.selection import Selection

        output.writelines(record_lines(pages(Selection.whole(existing_project(project)))))


@main.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Save the whole database to FILE. The server can keep running."""
    with startup.database(migrated=False):
        backups.backup(file)
    click.echo(f"Saved {file}.")


@main.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace the projects and accounts that the database has.")
def restore(file: Path, replace: bool) -> None:
    """Load a backup of this or an earlier release. Stop the server first."""
    with startup.database(migrated=False):
        backups.restore(file, replace)
    click.echo(f"Restored {file}.")


@main.group()
def prices() -> None:
    """The price catalog."""


@prices.command("update")
@click.option("--from", "source", help="A URL or file in genai-prices' format. Default: its published data.")
def update_prices(source: str | None) -> None:
    """Fetch a newer catalog, and reprice history with it."""
    with startup.database():
        from pricing import updates

        try:
            click.echo(updates.install(source))
        except updates.BadCatalog as error:
            raise click.ClickException(str(error)) from error


@main.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run a Django management command, such as changepassword."""
    from django.core.management import execute_from_command_line

    with startup.database(migrated=False):
        execute_from_command_line(["manage.py", *arguments])
