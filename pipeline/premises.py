"""What a block's outcomes assume of each model: its provider, its family and its cache. Rates are not among them."""

from dataclasses import astuple

import msgspec
from django.db.models import QuerySet

from ingest import sql
from pipeline import blocks
from pipeline.models import Block
from pipeline.queue import Run
from pricing.book import Model, ModelKey, PriceBook


def premise_of(model: Model) -> str:
    return repr((model.provider, model.family, *astuple(model.cache)))


def blocks_of(run: Run) -> QuerySet[Block]:
    return blocks.between(run.project_id, run.start, run.end)


def save(run: Run, book: PriceBook) -> None:
    """For the models that the book has been asked about."""
    premises = [(key, premise_of(model)) for key, model in book.models.items()]
    text = sql.as_json(sorted(premises, key=repr))
    blocks_of(run).exclude(judged_as=text).update(judged_as=text)


def forget(run: Run) -> None:
    blocks_of(run).update(judged_as=None)


def still_hold(run: Run, book: PriceBook) -> bool:
    """If so, the book then has every model of the run."""
    for text in set(blocks_of(run).values_list("judged_as", flat=True)):
        if text is None:
            return False
        for key, premise in msgspec.json.decode(text, type=list[tuple[ModelKey, str]]):
            if premise_of(book.models.get(key) or book.remember(key)) != premise:
                return False
    return True
