"""Seeded runs of an app: conversations side by side, with retries and branches, and at most one fault."""

import copy
from random import Random

MARKER = {"type": "ephemeral"}
MODELS = ("claude-sonnet-4-6", "claude-haiku-4-5", "gpt-4o", "gpt-5.6-terra")
# Each fault, and the kind of finding that it should give.
FAULTS = {
    "timestamp": "system_changed",
    "tool order": "tools_changed",
    "key order": "tools_changed",
    "edit": "history_changed",
    "trim": "history_changed",
    "effort": "setting_changed",
    "short": "under_minimum",
}
CLAUDE_FAULTS = {
    "thinking": "setting_changed",
    "tool choice": "setting_changed",
    "no marker": "no_marker",
    "five markers": "too_many_markers",
    "ttl order": "ttl_order",
    "long turn": "out_of_reach",
}


def text(words):
    return {"type": "text", "text": words}


class App:
    def __init__(self, seed, model):
        self.random, self.model = Random(seed), model
        self.is_claude = "claude" in model
        self.greets, self.has_canned_replies, self.marks_request = (self.random.random() < 0.5 for _ in range(3))
        self.system = self.words(4000)

    def words(self, count):
        return self.random.randbytes(count * 3).hex(" ", 4)

    def next_turn(self):
        if self.is_claude and self.random.random() < 0.4:
            ids = [self.words(1) for _ in range(self.random.choice([1, 2, 12]))]
            reply = [{"type": "tool_use", "id": one, "name": "a", "input": {}} for one in ids]
            answer = [{"type": "tool_result", "tool_use_id": one, "content": self.words(90)} for one in ids]
        else:
            reply = "A simulated reply." if self.has_canned_replies else self.words(150)
            answer = self.words(150)
        return [{"role": "assistant", "content": reply}, {"role": "user", "content": answer}]

    def request(self, history):
        schema = {"type": "object", "properties": {"x": {"type": "string"}, "y": {"type": "string"}}}
        request = {"model": self.model, "messages": copy.deepcopy(history)}
        if not self.is_claude:
            request["tools"] = [{"function": {"name": name, "parameters": dict(schema)}} for name in "ab"]
            system = text(self.system) | {"prompt_cache_breakpoint": {"mode": "explicit"}}
            request["messages"].insert(0, {"role": "system", "content": [system]})
            return request
        request["tools"] = [{"name": name, "input_schema": dict(schema)} for name in "ab"]
        request["system"] = [text(self.system) | {"cache_control": MARKER}]
        if self.marks_request:
            return request | {"cache_control": MARKER}
        last = request["messages"][-1]
        if isinstance(last["content"], str):
            last["content"] = [text(last["content"])]
        last["content"][-1]["cache_control"] = MARKER
        return request

    def healthy(self):
        """The requests, and each conversation's history at the end."""
        histories, requests = [], []
        for _ in range(self.random.randint(8, 14)):
            step = self.random.choice(["start", "retry", "branch", *["continue"] * 4]) if histories else "start"
            if step == "start":
                history = [{"role": "user", "content": "Hi" if self.greets else self.words(150)}]
                histories.append(history)
            else:
                history = self.random.choice(histories)
            if step == "branch":
                history = history[: self.random.randrange(1, len(history) + 1, 2)]
                histories.append(history)
            if step in ("branch", "continue"):
                history += self.next_turn()
            requests.append(self.request(history))
        return requests, histories

    def ending_in(self, fault):
        requests, histories = self.healthy()
        history = self.random.choice(histories)
        for _ in range(2):
            history += self.next_turn()
            requests.append(self.request(history))
        history = copy.deepcopy(history) + self.next_turn()
        if fault == "edit":
            history[self.random.randrange(len(history) - 2)]["content"] = self.words(150)
        elif fault == "trim":
            history = history[2:]
        elif fault == "long turn":
            history[-1]["content"] = [text(self.words(9)) for _ in range(self.random.randint(19, 30))]
        elif fault == "short":
            self.system = "Be brief."
            return [self.request([{"role": "user", "content": self.words(9)}]) for _ in range(3)]
        return [*requests, self.broken(self.request(history), fault)]

    def broken(self, request, fault):
        system = request["system"] if self.is_claude else request["messages"][0]["content"]
        tool = request["tools"][1]
        if fault == "timestamp":
            system[0]["text"] = "It is 2026-03-01T10:00:07. " + self.system
        elif fault == "tool order":
            request["tools"].reverse()
        elif fault == "key order":
            schema = tool["input_schema"] if self.is_claude else tool["function"]["parameters"]
            schema["properties"] = dict(reversed(schema["properties"].items()))
        elif fault == "effort":
            request |= {"output_config": {"effort": "low"}} if self.is_claude else {"reasoning_effort": "low"}
        elif fault == "thinking":
            request["thinking"] = {"type": "enabled", "budget_tokens": 2000}
        elif fault == "tool choice":
            request["tool_choice"] = {"type": "any"}
        elif fault == "no marker":
            for holder in (request, system[0], request["messages"][-1]["content"][-1]):
                if isinstance(holder, dict):
                    holder.pop("cache_control", None)
        elif fault == "five markers":
            system += [text(name) | {"cache_control": MARKER} for name in "abc"]
        elif fault == "ttl order":
            tool["cache_control"], system[0]["cache_control"] = MARKER, MARKER | {"ttl": "1h"}
        return request


def faults_of(model):
    return FAULTS | CLAUDE_FAULTS if "claude" in model else FAULTS
