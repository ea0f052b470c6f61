"""Puts a file or a fetch into the ledger, and says what that did. For the commands and the upload page."""

from typing import IO

from django.db import transaction

from bills import ledger, wording
from bills.files import read_bill
from bills.lines import PROVIDER_NAMES, Report, Statement
from bills.models import Export
from ingest.files.reading import Options
from ingest.values import MAX_TEXT, Skipped


def import_bill(project_id: int, name: str, source: IO[bytes], options: Options, whole: bool = False) -> list[str]:
    """Returns sentences that say what it did. Raises Rejected, and stores nothing, if any of the file is wrong."""
    try:
        statements = read_bill(source, options)
    except Skipped as reason:
        return [f"Skipped: {reason}."]
    storable_name = name.encode(errors="replace").decode()[-MAX_TEXT:]
    said = []
    with transaction.atomic():
        for statement in statements:
            said += wording.sentences(ledger.add(project_id, storable_name, statement, whole))
    return said


@transaction.atomic
def store_fetched(project_id: int, statements: list[Statement]) -> list[str]:
    said = []
    for statement in statements:
        if is_worth_storing(project_id, statement):
            name = f"{PROVIDER_NAMES[statement.provider]}'s API"
            said += wording.sentences(ledger.add(project_id, name, statement, fetched=True))
    return said or ["The provider has nothing for these days yet."]


def is_worth_storing(project_id: int, statement: Statement) -> bool:
    """An endpoint that the organization does not use would only fill the list of imports."""
    if not statement.lines:
        return False
    if statement.report in (Report.USAGE, Report.COST) or any(line.tokens for line in statement.lines):
        return True
    return Export.objects.filter(project_id=project_id, provider=statement.provider, report=statement.report).exists()
