"""Reads coding agents' logs into records, as `POST /api/v1/usage` takes them. The server and the shipper both use it.

Each agent has one module, which needs only the standard library of Python 3.10, and is listed in `READERS`:

    READER = Reader(
        name="gemini_cli",                   # becomes each record's `coding_agent`
        title="Gemini CLI",
        places=places,                       # () -> [Place(folder, "*/chats/**/*.json*"), ...]
        lines=Form(claims, read),            # any of these three
        document=Form(claims, read),
        database=Form(claims, read),
    )

| Form       | `claims` is shown                         | `read(content, log)` is given           |
|------------|-------------------------------------------|-----------------------------------------|
| `lines`    | each of the first lines, as a dict        | (number, bytes) pairs: see `lines.py`   |
| `document` | a file that is one JSON object, as a dict | that dict                               |
| `database` | the set of an SQLite file's table names   | a read-only `sqlite3.Connection`        |

`read` yields a `Found(place, result)` for each call: its last line or its number, and a record or a `Problem`.
Every record needs an `id` that is the same each time that it is read. `app` is the working directory's name, and
`names.tags` makes the tags. `records.py` adds `coding_agent` and the user's choices, and takes text out of `usage`.
The server checks the values, so a reader need not. To refuse a whole file, raise `Refused("why, and what to do")`.

The shipper reads a changed file from its start, and leaves out the records that it has already sent. A reader of long
line logs can do better: it sets `resumes`, and leaves plain JSON in `log.memory`, which comes back with the new lines.
"""

from cachemeter_client.logs import claude_code, codex, copilot, gemini_cli, hermes, opencode

READERS = (
    claude_code.READER,
    codex.READER,
    gemini_cli.READER,
    opencode.READER,
    copilot.READER,
    hermes.READER,
)
