"""Commands for keys and accounts."""

import click

from cachemeter import startup
from cachemeter.commands.project_names import project_named


@click.group()
def key() -> None:
    """API keys."""


@key.command("create")
@click.argument("project")
@click.option("--scope", type=click.Choice(["write", "read", "all"]), default="write", show_default=True)
def create_key(project: str, scope: str) -> None:
    """Print a new key for PROJECT, creating the project if it is new."""
    with startup.database():
        from projects.models import ApiKey

        click.echo(ApiKey.issue(project_named(project), scope, from_command_line=True))


@click.command()
@click.argument("change", type=click.Choice(["disable", "enable"]))
@click.argument("name")
def user(change: str, name: str) -> None:
    """Switch the account NAME off or on. Off ends its sessions, reset links and invitations for good."""
    with startup.existing_database():
        from projects.models import User

        account = User.objects.filter(username=name).first()
        if account is None:
            raise click.UsageError(f"There is no account named {name!r}.")
        account.switch(on=change == "enable")


COMMANDS = [key, user]
