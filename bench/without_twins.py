"""The web app without its two shortcuts, to show what each of them earns."""

from cachemeter.asgi import application
from ingest import records, single

records.read_quickly = lambda value, now: None  # type: ignore[attr-defined]
single.add_if_new = lambda project_id, call: False

__all__ = ["application"]
