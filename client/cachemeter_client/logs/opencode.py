"""OpenCode: its database, its older files and its exports."""

import glob
import os

from cachemeter_client.logs import opencode_database, opencode_files
from cachemeter_client.logs.shape import Form, Place, Reader, folder_from


def places() -> list[Place]:
    folder = folder_from("XDG_DATA_HOME", "~/.local/share") / "opencode"
    found = [Place(folder, "opencode*.db"), Place(folder / "storage/message", "*/*.json")]
    if chosen := os.environ.get("OPENCODE_DB"):
        path = folder / chosen  # an absolute path replaces the folder
        found.append(Place(path.parent, glob.escape(path.name)))
    return found


READER = Reader(
    "opencode",
    "OpenCode",
    places,
    document=Form(opencode_files.claims, opencode_files.read),
    database=Form(opencode_database.claims, opencode_database.read),
)
