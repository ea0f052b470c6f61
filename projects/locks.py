"""Locks on a project. They end with the transaction, so they also work behind PgBouncer."""

from enum import IntEnum

from django.db import connection


class Lock(IntEnum):
    # Shared by batches of new calls; taken alone by one that changes stored calls.
    WRITES = 1
    # Shared by steps of the analysis; taken alone to wait for them all.
    ANALYSIS = 2
    ALERTS = 3
    LIVE_CALLS = 5
    OLD_CALLS = 6
    RETENTION = 7
    PRICES = 8
    NEW_SETTINGS = 9

    def take(self, project_id: int) -> None:
        self.call("pg_advisory_xact_lock", project_id)

    def share(self, project_id: int) -> None:
        self.call("pg_advisory_xact_lock_shared", project_id)

    def try_to_take(self, project_id: int) -> bool:
        return self.call("pg_try_advisory_xact_lock", project_id)

    def try_to_share(self, project_id: int) -> bool:
        return self.call("pg_try_advisory_xact_lock_shared", project_id)

    def call(self, function: str, project_id: int) -> bool:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}(%s, %s)", [self.value, project_id])
            return bool(cursor.fetchone()[0])
