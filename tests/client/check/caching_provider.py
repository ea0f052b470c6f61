"""A provider's cache, from the published rules alone. It shares no code with the check.

Unlike tests/support/billing_provider.py it knows settings, tool blocks and the requests that Anthropic refuses.
"""

import json

MINIMUMS = {"claude-sonnet-4-6": 1024, "claude-haiku-4-5": 4096, "gpt-4o": 1024, "gpt-5.6-terra": 1024}
MARKERS = ("cache_control", "prompt_cache_breakpoint")


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def rendered(block):
    unmarked = {key: value for key, value in block.items() if key not in MARKERS}
    return block.get("text") or json.dumps(unmarked, separators=(",", ":"))


class CachingProvider:
    def __init__(self):
        self.entries, self.prompts = set(), []

    def send(self, request):
        """The tokens read and written, or None if it refuses the request."""
        model, text, ends = request["model"], "", []
        settings = json.dumps([request.get(key) for key in ("thinking", "output_config", "tool_choice")])
        scope = (model, request.get("reasoning_effort"))
        for block in [*request.get("tools", []), *as_blocks(request.get("system", []))]:
            text += rendered(block)
            ends.append(((scope, None, text), block))
        for message in request["messages"]:
            for block in as_blocks(message["content"]):
                text += message["role"][0] + rendered(block)
                ends.append(((scope, settings if "claude" in model else None, text), block))
        if model == "gpt-4o":
            return self.automatic(scope, text)
        if "claude" in model:
            return self.claude(request, ends)
        marked = [index for index, (_, block) in enumerate(ends) if MARKERS[1] in block or index == len(ends) - 1]
        return self.use(model, ends, marked[-4:], range(len(ends)))

    def automatic(self, scope, text):
        def is_cached(tokens):
            return any(known == scope and old.startswith(text[: tokens * 4]) for known, old in self.prompts)

        read = next((tokens for tokens in range(len(text) // 512 * 128, 1023, -128) if is_cached(tokens)), 0)
        self.prompts.append((scope, text))
        return read, 0

    def claude(self, request, ends):
        markers = [(index, block[MARKERS[0]]) for index, (_, block) in enumerate(ends) if MARKERS[0] in block]
        if MARKERS[0] in request:
            markers.append((len(ends) - 1, request[MARKERS[0]]))
        ttls = [marker.get("ttl", "5m") for _, marker in markers]
        if len(markers) > 4 or ttls != sorted(ttls):
            return None
        positions, previous = [], None
        for _, block in ends:
            is_same_run = block.get("type") == previous and previous in ("tool_use", "tool_result")
            positions.append((positions[-1] if positions else 0) + (not is_same_run))
            previous = block.get("type")
        marked = [index for index, _ in markers]
        reached = [at for index in marked for at in range(index + 1) if positions[index] - positions[at] < 20]
        return self.use(request["model"], ends, marked, reached)

    def use(self, model, ends, marked, reached):
        def tokens(index):
            return len(ends[index][0][2]) // 4

        read = max((tokens(index) for index in reached if ends[index][0] in self.entries), default=0)
        written = [index for index in marked if tokens(index) >= MINIMUMS[model]]
        self.entries.update(ends[index][0] for index in written)
        return read, tokens(written[-1]) - read if written else 0
