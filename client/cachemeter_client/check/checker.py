"""Sends each request to a model of the cache, and says why one would miss."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from cachemeter_client.check import changes, markers
from cachemeter_client.check.cache import Cache, Use
from cachemeter_client.check.conversations import Conversations, Turn
from cachemeter_client.check.notes import Notes
from cachemeter_client.check.report import Finding, Report, Usage, describe_findings
from cachemeter_client.check.request import NotARequest, Request, RequestReader
from cachemeter_client.check.tables import Setting


def check_requests(requests: Iterable[Mapping[str, Any]], *, model: str | None = None) -> Report:
    """Takes one app's request bodies in the order sent. `model` stands in for a name that is missing or unknown."""
    if isinstance(requests, Mapping | str):
        raise TypeError("requests must be a list of request bodies")
    checker = Checker(model)
    for number, body in enumerate(requests, 1):
        try:
            checker.add(number, body)
        except NotARequest as error:
            raise ValueError(f"Item {number} is not a request body: {error}") from None
    if not checker.usage:
        raise ValueError("There are no requests to check")
    return checker.report()


def assert_caches(requests: Iterable[Mapping[str, Any]], *, model: str | None = None) -> Report:
    """For your tests. Fails with the request, the place and the fix of each fault."""
    __tracebackhide__ = True
    report = check_requests(requests, model=model)
    if report.findings:
        lines = ["These requests would miss the cache.", describe_findings(report.findings)]
        raise AssertionError("\n".join(lines + [f"Note: {note}" for note in report.notes]))
    return report


class Checker:
    def __init__(self, default_model: str | None) -> None:
        self.reader, self.cache, self.conversations = RequestReader(default_model), Cache(), Conversations()
        self.usage: list[Usage] = []
        self.findings: list[Finding] = []
        self.notes = Notes()
        # The last request under each key that one is looked up by.
        self.last: dict[Hashable, Request] = {}
        # A short prompt is no fault in a conversation that grows. Each of these stands unless its proof turns up.
        self.doubts: list[tuple[Hashable, Finding]] = []
        self.proofs: set[Hashable] = set()

    def add(self, number: int, body: Any) -> None:
        request = self.reader.read(number, body)
        self.notes.add(request)
        if refusals := markers.refusals(request):
            self.findings += refusals
            self.usage.append(Usage(number, request.sizes[-1], 0, 0))
        elif request.is_held:
            self.add_held(request)
        else:
            self.add_whole(request)

    def report(self) -> Report:
        standing = [finding for proof, finding in self.doubts if proof not in self.proofs]
        findings = sorted(self.findings + standing, key=lambda finding: finding.request)
        return Report(self.usage, findings, self.notes.texts())

    def add_whole(self, request: Request) -> None:
        use, turns = self.cache.send(request), self.conversations.turns_of(request)
        self.usage.append(Usage(request.number, request.sizes[-1], use.read, use.write))
        if use.read:
            self.proofs.add(("read", request.model.name))
        if not request.marks:
            self.findings.append(markers.no_marker(request))
            return
        self.check_size(request)
        if predecessors := self.conversations.predecessors(request, turns):
            findings = changes_from_any(predecessors, request, use)
        else:
            findings = self.check_start(request, turns, use)
        if use.entry_end > use.read_end:
            findings.append(markers.out_of_reach(request, use))
        self.findings += findings
        self.conversations.remember(request, turns)
        self.remember(request)

    def add_held(self, request: Request) -> None:
        """Only on the Responses API does such a request send its tools and instructions again."""
        self.usage.append(Usage(request.number, request.sizes[-1], None, None))
        self.proofs |= {("read", request.model.name), ("cached", request.model.name)}
        if request.form != "responses":
            return
        end = request.messages_start
        request = replace(request, blocks=request.blocks[:end], contents=request.contents[:end], marks=[end])
        use = Use(read=0, write=0, read_end=0, entry_end=0, shared_end=0, nearest=None)
        if earlier := self.last.get(("conversation", request.held_conversation)):
            self.findings += changes.changes_in_conversation(earlier, request, use)
        elif preamble_of(request) not in self.last and (earlier := self.last.get(request.model.name)):
            if request.held_conversation:
                self.findings += self.check_start(request, [], self.cache.send(request))
            else:
                self.findings += changes.changes_in_conversation(earlier, request, use)
        self.remember(request)

    def remember(self, request: Request) -> None:
        keys: list[Hashable] = [request.model.name, request.scope, preamble_of(request)]
        if request.held_conversation:
            keys.append(("conversation", request.held_conversation))
        keys += [value_of(request, setting) for setting in request.model.settings]
        self.last.update(dict.fromkeys(keys, request))

    def check_size(self, request: Request) -> None:
        model, tokens = request.model, request.sizes[request.cached_end]
        if model.can_cache(tokens):
            self.proofs.add(("cached", model.name))
            return
        finding = markers.under_minimum(request, request.cached_end, "the prefix that ends here")
        if request.cached_end > request.messages_start:
            self.doubts.append((("cached", model.name), finding))
        else:
            self.findings.append(finding)

    def check_start(self, request: Request, turns: list[Turn], use: Use) -> list[Finding]:
        """A new conversation should read the prefix that it shares with earlier ones."""
        model = request.model
        last = self.last.get(model.name)
        if last is None:
            return []
        earlier = use.nearest or self.last.get(request.scope)
        findings = self.new_settings(earlier or last, request, turns)
        if earlier:
            findings += changes.changes_to_shared_prefix(earlier, request, use)
        if findings or use.entry_end > use.read_end:
            return findings
        # A branch does not read the reply before it, which no request could have marked.
        is_opening = len(turns) < 3 or not use.read
        if is_opening and model.can_cache(request.sizes[use.shared_end] - use.read):
            return [markers.prefix_not_marked(request, use)]
        if not use.read and model.can_cache(request.sizes[request.cached_end]):
            doubts = [markers.under_minimum(request, use.shared_end, "the prefix shared with earlier requests")]
            if earlier is None:
                doubts = changes.changed_settings(last, request, model.settings)
            self.doubts += [(("read", model.name), doubt) for doubt in doubts]
        return []

    def new_settings(self, earlier: Request, request: Request, turns: list[Turn]) -> list[Finding]:
        model = request.model
        same = [other for other in self.conversations.with_same_history(turns) if other.scope == request.scope]
        if same and all(other.settings != request.settings for other in same):
            return changes.changed_settings(same[-1], request, model.settings)
        shared = [setting for setting in model.settings if not setting.is_per_conversation]
        new = [setting for setting in shared if value_of(request, setting) not in self.last]
        return changes.changed_settings(earlier, request, new)


def changes_from_any(predecessors: list[Request], request: Request, use: Use) -> list[Finding]:
    """Conversations can begin alike. A request is at fault only if it carries on from none of them."""
    found = []
    for earlier in reversed(predecessors):
        findings = changes.changes_in_conversation(earlier, request, use)
        if not findings:
            return []
        found.append(findings)
    return min(found, key=len)


def value_of(request: Request, setting: Setting) -> Hashable:
    return request.model.name, setting.path, request.settings.get(setting)


def preamble_of(request: Request) -> Hashable:
    """What a request of a held conversation sends again: its settings, tools and instructions."""
    pairs = zip(request.blocks[: request.messages_start], request.contents, strict=False)
    contents = [content for block, content in pairs if not block.role]
    return request.model.name, *request.settings.values(), *contents
