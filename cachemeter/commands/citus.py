"""The command that moves a database onto Citus."""

from urllib.parse import urlsplit

import click
from django.conf import settings

from cachemeter import distribution, startup
from cachemeter.distribution import Node

POSTGRES_PORT = 5432


def node_at(address: str) -> Node:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.netloc == address and "@" not in address and parts.port != 0:
            return Node(parts.hostname, parts.port or POSTGRES_PORT)
    except ValueError:
        pass
    raise click.UsageError("Give each worker node as HOST or HOST:PORT, with an IPv6 address in brackets.")


@click.command()
@click.argument("workers", nargs=-1, metavar="[HOST[:PORT]]...")
@click.option(
    "--shards",
    type=click.IntRange(1, 1024),
    default=distribution.DEFAULT_SHARDS,
    show_default=True,
    help="How many parts the projects are hashed into. Only the first run sets it.",
)
def distribute(workers: tuple[str, ...], shards: int) -> None:
    """Spread the projects over Citus's worker nodes, adding any that are named. Safe to repeat."""
    nodes = [node_at(address) for address in workers]
    startup.load_django()
    if not settings.DATABASE_URL:
        raise click.ClickException("Set DATABASE_URL to the coordinator of a Citus cluster.")
    with startup.database(), startup.connect() as database:
        database.autocommit = True
        distribution.add_workers(database, nodes)
        moved = distribution.distribute(database, shards)
        click.echo(f"Distributed {len(moved)} tables by project." if moved else "The tables are already distributed.")
        for node, count in distribution.shards_by_worker(database).items():
            click.echo(f"Shards on {node}: {count}")
