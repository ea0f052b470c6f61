"""`cachemeter bills`."""

from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import click

from cachemeter import startup
from cachemeter.commands.project_names import existing_project, project_named

A_DAY = click.DateTime(["%Y-%m-%d"])
# Neither provider's API reaches further back.
EARLIEST_YEAR = 2020

project_option = click.option("--project", required=True, help="The project whose ledger it is.")


@click.group()
def bills() -> None:
    """The providers' own sums, to check our figures against."""


@bills.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@project_option
@click.option("--replace", is_flag=True, help="Each file replaces all earlier sums of its kind, on its days.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date like 01/02/2026.")
def import_bills(paths: tuple[Path, ...], project: str, replace: bool, date_order: str | None) -> None:
    """Import usage and cost exports, or saved API pages, of Anthropic, OpenAI or OpenRouter. Safe to repeat."""
    with startup.database():
        from bills.importer import import_bill
        from cachemeter.importing import files_in
        from ingest.files.reading import Options
        from ingest.values import Rejected

        files = list(files_in(paths))
        if not files:
            raise click.ClickException("Found no CSV or JSON files.")
        project_id = project_named(project).pk
        refused = 0
        for path in files:
            name = click.format_filename(path)
            try:
                with path.open("rb") as source:
                    said = import_bill(project_id, path.name, source, Options(date_order=date_order), replace)
                click.echo(f"{name}: " + "\n  ".join(said))
            except (Rejected, OSError) as error:
                refused += 1
                click.echo(f"{name}: {error}. Nothing of it was stored.", err=True)
        if refused:
            raise SystemExit(1)


@bills.command()
@click.argument("provider", type=click.Choice(["anthropic", "openai"]))
@project_option
@click.option("--from", "first", type=A_DAY, help="The first UTC day. Default: the 1st of the month before.")
@click.option("--to", "last", type=A_DAY, help="The last UTC day, which is included. Default: yesterday.")
@click.option("--workspace", "workspaces", multiple=True, metavar="ID", help="Only this workspace, or OpenAI project.")
def fetch(provider: str, project: str, first: datetime | None, last: datetime | None, workspaces: tuple[str]) -> None:
    """Get usage and cost from PROVIDER's API, with the key in ANTHROPIC_ADMIN_KEY or OPENAI_ADMIN_KEY."""
    from bills.fetching import anthropic, openai
    from bills.fetching.api import FetchFailed, Request

    today = datetime.now(UTC).date()
    last_day = min(last.date(), today) if last else today - timedelta(days=1)
    first_day = first.date() if first else None
    if last_day.year < EARLIEST_YEAR or (first_day and first_day.year < EARLIEST_YEAR):
        raise click.UsageError(f"The range must begin in {EARLIEST_YEAR} or later.")
    if first_day is None:
        first_day = (last_day.replace(day=1) - timedelta(days=1)).replace(day=1)
    if first_day > last_day:
        raise click.UsageError(f"--from must not be after the last day, {last_day}.")

    request = Request(first_day, last_day, workspaces, partial(click.echo, err=True))
    try:
        statements = anthropic.fetch(request) if provider == "anthropic" else openai.fetch(request)
    except FetchFailed as failure:
        raise click.ClickException(f"{failure} Nothing was stored.") from None
    with startup.database():
        from bills.importer import store_fetched

        click.echo("\n".join(store_fetched(project_named(project).pk, statements)))


@bills.command("list")
@project_option
def list_imports(project: str) -> None:
    """List what was imported and fetched, each with its number."""
    with startup.existing_database():
        from bills.wording import listing

        listed = listing(existing_project(project).pk)
        for export, summary in listed:
            click.echo(f"{export.pk}  {export.imported_at:%Y-%m-%d %H:%M}  {export.name}  {summary}")
        if not listed:
            click.echo("The ledger is empty.")


@bills.command()
@click.argument("number", type=click.IntRange(1))
@project_option
def remove(number: int, project: str) -> None:
    """Remove the import of that NUMBER. What it replaced counts again."""
    with startup.existing_database():
        from bills import ledger

        export = ledger.remove(existing_project(project).pk, number)
        if export is None:
            raise click.UsageError(f"This project has no import {number}. See `cachemeter bills list`.")
        click.echo(f"Removed {export.name}.")
