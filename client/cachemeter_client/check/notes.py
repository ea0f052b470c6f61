"""What the check cannot be sure of. A note never fails it."""

from cachemeter_client.check.models import Model
from cachemeter_client.check.request import Request
from cachemeter_client.check.texts import unstable_in

HELD = "Where the provider holds a part of the prompt, only what the request sends is checked."
ONE_REQUEST = "One request cannot show that its prefix stays the same. Check two or more."


class Notes:
    def __init__(self) -> None:
        # By subject, so that each is made once.
        self.notes: dict[str, str] = {}
        self.models: set[str] = set()
        self.requests = 0

    def add(self, request: Request) -> None:
        model, tokens = request.model, request.sizes[request.cached_end]
        self.requests += 1
        if model.name not in self.models:
            self.models.add(model.name)
            self.add_unstable_text(request)
        if not model.is_known:
            self.notes.setdefault(f"unknown {model.name}", unknown(model))
        if request.is_held:
            self.notes["held"] = HELD
        elif model.is_near_minimum(tokens):
            note = (
                f"Request {request.number} caches about {tokens:,} tokens, "
                f"near the minimum of {model.cache.minimum:,}. Count them with the provider to be sure."
            )
            self.notes.setdefault(f"near {model.name}", note)

    def add_unstable_text(self, request: Request) -> None:
        """Requests that a test builds within one second can share a timestamp."""
        for block in request.blocks[: min(request.cached_end, request.messages_start)]:
            if unstable := unstable_in(block.text):
                note = f"Request {request.number} has {unstable} in {block.place}. If that changes, the cache misses."
                self.notes.setdefault("unstable", note)

    def texts(self) -> list[str]:
        texts = list(self.notes.values())
        if self.requests == 1:
            texts.append(ONE_REQUEST)
        return texts


def unknown(model: Model) -> str:
    subject = f"The model {model.name} is unknown" if model.name else "A request names no model"
    needs = "markers" if model.cache.kind == "marked" else "no markers"
    return (
        f"{subject}. It is taken to need {needs} and {model.cache.minimum:,} tokens. "
        "To use a known model's rules, name one with the model option."
    )
