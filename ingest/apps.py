"""An import names the app of new calls only. This is the one rule for which the order of arrival matters."""

from msgspec.structs import replace

from ingest.call import DEFAULT_APP, FROM_OPTION
from ingest.merge import merge
from ingest.sightings import Group, Sighting, start_of
from ingest.telemetry import is_telemetry


def keep_stored_app(group: Group) -> int:
    """Gives the stored call's app to the imported records that would move it. Returns how many there were."""
    # A coding agent's telemetry names the app only until its log arrives.
    stored = [sighting for sighting in group if sighting.stored and not is_telemetry(sighting.call)]
    imported = [sighting for sighting in group if would_rename(sighting, stored)]
    if not imported:
        return 0
    app = merge(sighting.call for sighting in stored).app
    if app == DEFAULT_APP:  # it has none yet
        return 0
    differing = [sighting for sighting in imported if sighting.call.app != app]
    for sighting in differing:
        sighting.call = replace(sighting.call, app=app)
    return len(differing)


def would_rename(record: Sighting, stored: Group) -> bool:
    if not record.app_from or not stored:
        return False
    if record.app_from == FROM_OPTION:
        return True
    # A folder's name ranks like any record's app, except against the same line of the log, imported with an option.
    return any(start_of(version) == start_of(record) for version in stored)
