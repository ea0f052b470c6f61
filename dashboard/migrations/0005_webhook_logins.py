from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from django.db import migrations


def keep_logins(apps: Any, schema_editor: Any) -> None:
    """Apprise sent a query's `user` and `pass` as Basic authentication. Before the host, they still are."""
    for destination in apps.get_model("dashboard", "Destination").objects.filter(address__regex="^https?://"):
        parts = urlsplit(destination.address)
        query = dict(parse_qsl(parts.query))
        password = query.get("pass") or query.get("password")
        if "user" not in query or not password or parts.username:
            continue
        login = f"{quote(query['user'], safe='')}:{quote(password, safe='')}"
        address = destination.address.replace("://", f"://{login}@", 1)
        if len(address) <= destination._meta.get_field("address").max_length:
            destination.address = address
            destination.save()


class Migration(migrations.Migration):
    dependencies = [("dashboard", "0004_incidents")]
    operations = [migrations.RunPython(keep_logins, migrations.RunPython.noop)]
