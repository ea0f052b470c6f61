"""The `cachemeter` command."""

import click

from cachemeter.commands import accounts, bills, citus, data, running


@click.group(commands=[*running.COMMANDS, *accounts.COMMANDS, *data.COMMANDS, bills.bills, citus.distribute])
@click.version_option(package_name="cachemeter")
def main() -> None:
    """What prompt caching saves you, and what each miss cost."""
