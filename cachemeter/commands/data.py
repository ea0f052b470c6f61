"""Commands that move data in and out."""

from pathlib import Path
from typing import IO, Any

import click
from django.db import OperationalError

from cachemeter import backups, startup
from cachemeter.commands.project_names import described, existing_project, project_named


@click.command("import")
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


@click.command()
@click.argument("project")
@click.option("--output", "-o", type=click.File("wb"), default="-", help="Default: standard output.")
def export(project: str, output: IO[bytes]) -> None:
    """Write PROJECT's calls as JSON Lines, which `import` reads back."""
    with startup.existing_database():
        from dashboard.export import record_lines
        from stats.calls import pages
        from stats.selection import Selection

        selection = Selection.whole(existing_project(project))  # before the first use of `output` empties the file
        output.writelines(record_lines(pages(selection)))


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Save the whole database to FILE. The server can keep running, except on Citus."""
    with startup.existing_database(migrated=False):
        contents = backups.backup(file)
    click.echo(f"Saved {file}. Its {file.stat().st_size:,} bytes hold {contents}")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace the projects and accounts that the database has.")
def restore(file: Path, replace: bool) -> None:
    """Load a backup of this or an earlier release. Stop the server first."""
    with startup.database(migrated=False):
        backups.restore(file, replace)
    click.echo(f"Restored {file}.")


@click.command("projects")
def list_projects() -> None:
    """List the projects. Any command takes an id, such as id:7, in place of a project's name."""
    with startup.existing_database():
        from projects.models import Project

        for project in Project.objects.all():
            click.echo(described(project))


@click.group()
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


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run a Django management command, such as changepassword."""
    from django.core.management import execute_from_command_line

    command = ["manage.py", *arguments]
    if arguments[:1] == ("migrate",) or not startup.lacks_private_database():
        with startup.database(migrated=False):
            execute_from_command_line(command)
        return
    startup.load_django()
    try:
        execute_from_command_line(command)  # some, such as `help`, need no database
    except OperationalError:
        raise startup.no_database() from None


COMMANDS = [import_files, export, backup, restore, list_projects, prices, manage]
