"""What a request changed of the prefix that an earlier one cached."""

from collections.abc import Iterable

from cachemeter_client.check.blocks import Block
from cachemeter_client.check.cache import PARTS, Use
from cachemeter_client.check.report import Finding
from cachemeter_client.check.request import Request
from cachemeter_client.check.tables import Setting
from cachemeter_client.check.texts import excerpt, is_within, shared_length, unstable_at
from cachemeter_client.check.tokens import text_tokens

LONGEST_VALUE = 80
# Less shared text than this is not worth a failed build.
FEW_TOKENS = 256
CHANGES = {
    "tools": ("tools_changed", "the tools"),
    "system": ("system_changed", "the system prompt"),
    "messages": ("history_changed", "the history"),
}


def changes_in_conversation(earlier: Request, later: Request, use: Use) -> list[Finding]:
    if earlier.model.name != later.model.name:
        problem = f"the model changed since request {earlier.number}: {earlier.model.name}, then {later.model.name}."
        return [Finding(later.number, "model_changed", "model", problem)]
    findings = changed_settings(earlier, later, later.model.settings)
    index = first_change(earlier, later, use, earlier.cached_end)
    if index is not None and not is_context_for_one_turn(earlier, later, index):
        findings.append(changed_block(earlier, later, index))
    return findings


def changes_to_shared_prefix(earlier: Request, later: Request, use: Use) -> list[Finding]:
    """For a request that starts a conversation. What follows the shared prefix may be its own, as a memory is."""
    end = min(earlier.messages_start, earlier.cached_end)
    index = first_change(earlier, later, use, end)
    if index is None or not earlier.model.can_cache(earlier.sizes[end]):
        return []
    if later.model.cache.kind == "automatic":
        is_own = use.read > 0 and is_own_ending(earlier, later, index)
        is_meant_to_be_shared = True
    else:
        is_own = any(is_system_mark(earlier, mark) and mark <= index for mark in earlier.marks)
        is_meant_to_be_shared = any(index < mark <= end for mark in earlier.marks)
    old, new = earlier.blocks[index].text, later.blocks[index].text
    is_unstable = is_meant_to_be_shared and unstable_at(new, shared_length(old, new)) == "a timestamp"
    return [] if is_own and not is_unstable else [changed_block(earlier, later, index)]


def is_system_mark(request: Request, mark: int) -> bool:
    return request.blocks[mark - 1].part == "system" and request.model.can_cache(request.sizes[mark])


def is_own_ending(earlier: Request, later: Request, index: int) -> bool:
    """Whether two system prompts begin alike, and have little in common after they part."""
    if "tools" in (earlier.blocks[index].part, later.blocks[index].part):
        return False
    old, new = system_text(earlier), system_text(later)
    start = shared_length(old, new)
    ending = shared_length(old[start:][::-1], new[start:][::-1])
    return text_tokens(new[:start]) >= FEW_TOKENS > text_tokens(new[len(new) - ending :])


def system_text(request: Request) -> str:
    return "".join(block.text for block in request.blocks if block.part == "system")


def first_change(earlier: Request, later: Request, use: Use, end: int) -> int | None:
    """The index of the first block that differs, if it is before `end` and cost the later request a read."""
    for index in range(min(end, later.cached_end)):
        if earlier.contents[index] != later.contents[index]:
            return index if index >= use.read_end else None
    return None


def is_context_for_one_turn(earlier: Request, later: Request, index: int) -> bool:
    """OpenAI and Gemini cache the last turn unasked. Taking context out of it loses only that turn."""
    last_turn = earlier.blocks[index:]
    if earlier.model.cache.kind == "marked" or any(block.is_reply or block.part != "messages" for block in last_turn):
        return False
    if any(block.has_breakpoint for block in last_turn):
        return False
    has_history_mark = any(earlier.messages_start < mark <= index for mark in earlier.marks)
    if earlier.model.cache.kind == "implicit" and not has_history_mark:
        return False
    block = later.blocks[index]
    return block.is_reply or is_within(block.text, "".join(old.text for old in last_turn))


def changed_settings(earlier: Request, later: Request, settings: Iterable[Setting]) -> list[Finding]:
    """A warm-up cannot have the thinking or tool choice of the requests that it is for."""
    if earlier.is_warm_up or later.is_warm_up:
        return []
    findings = []
    for setting in settings:
        old, new = earlier.settings.get(setting, "none"), later.settings.get(setting, "none")
        if old != new:
            name = setting.path.rpartition(".")[2]
            problem = f"{name} changed since request {earlier.number}: {shortened(old)}, then {shortened(new)}."
            findings.append(Finding(later.number, "setting_changed", setting.path, problem))
    return findings


def shortened(value: str) -> str:
    return value[:LONGEST_VALUE] + "…" if len(value) > LONGEST_VALUE else value


def changed_block(earlier: Request, later: Request, index: int) -> Finding:
    old, new = earlier.blocks[index], later.blocks[index]
    part = min(old.part, new.part, key=PARTS.index)
    old_comes_later = earlier.contents[index] in later.contents[index:]
    new_came_later = later.contents[index] in earlier.contents[index:]
    turn_ends_sooner = new.is_reply and not old.is_reply
    place = new.place
    if part == "tools" and old_comes_later and new_came_later:
        how = f"they are in another order, with {label(new)} where {label(old)} was."
    elif new.part != part or (old.part == part and not old_comes_later and (new_came_later or turn_ends_sooner)):
        place, how = old.place, f"{label(old)} was removed."
    elif old.part != part or (old_comes_later and not new_came_later):
        how = f"{label(new)} was added."
    elif old.tool_name != new.tool_name:
        how = f"{label(old)} was replaced with {label(new)}."
    elif part == "tools":
        how = f"in {label(new)}, {how_it_was_edited(old, new)}"
    else:
        how = how_it_was_edited(old, new)
    kind, subject = CHANGES[part]
    return Finding(later.number, kind, place, f"{subject} changed since request {earlier.number}: {how}")


def label(block: Block) -> str:
    return f'"{shortened(block.tool_name)}"' if block.tool_name else excerpt(block.text, 0)


def how_it_was_edited(old: Block, new: Block) -> str:
    if old.text == new.text:
        return f"its role was {old.role or 'none'}, then {new.role or 'none'}."
    at = shared_length(old.text, new.text)
    both = f"{excerpt(old.text, at)}, then {excerpt(new.text, at)}."
    if unstable := unstable_at(new.text, at):
        return f"{unstable} differs, {both}"
    if old.text.startswith("{") and sorted(old.text) == sorted(new.text):
        return f"keys or values are in another order, {both}"
    return both
