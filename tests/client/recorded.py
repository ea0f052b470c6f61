"""The home folders in `agents/`, and the bills that came with them."""

import csv
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

RECORDED = Path(__file__).parent / "agents"
NAMES = sorted(folder.name for folder in RECORDED.iterdir() if folder.is_dir())
OPENCODE_DB = ".local/share/opencode/opencode.db"
COPILOT_DB = ".copilot/session-store.db"


def home_of(name, tmp_path):
    """A copy, with its databases built as the agents keep them."""
    home = shutil.copytree(RECORDED / name, tmp_path / name)
    for dump in home.rglob("*.sql"):
        with closing(sqlite3.connect(dump.with_suffix(""))) as database:
            database.executescript(f"PRAGMA synchronous = OFF; BEGIN; {dump.read_text()} COMMIT;")
            database.execute("PRAGMA journal_mode = WAL")
        dump.unlink()
    return home


def bill_of(name):
    """The charges that the agent logged, in order."""
    with (RECORDED / name / "bill.txt").open() as file:
        return [charge for charge in csv.DictReader(file) if charge["logged"] == "yes"]


def change(path, *statements):
    with closing(sqlite3.connect(path)) as database, database:
        for statement in statements:
            database.execute(statement)
