"""Request bodies in every form, full of what two languages could spell differently."""

import random

FORMS = ["messages", "chat", "responses", "gemini", "converse", "a-framework"]
TEXTS = ["", "a", "é😀\u2028", "\ud83d", 'x\udc00\x00\x7f\n"\\', "😀" * 700, "input_text", "auto", "custom", "user"]
TEXTS += ["word " * 900, "data:image/png;base64," + "QUJD" * 2500]
NUMBERS = [1.0, -0.0, 1e21, 1e-7, 1e-6, 2**53 + 1, 10**25, 5e-324, 0.1 + 0.2, -3]
KEYS = ["b", "a_b", "10", "2", "01", "4294967294", "4294967295", "😀", "\uffff", "", "__proto__", "toJSON"]
KEYS += ["type", "content", "index", "cache_control", "properties", "input", "id", "status", "default", "data"]
MARKERS = [{"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}, None]
# What SDKs add to a reply, which an app then sends back.
ECHOED = ["citations", "annotations", "refusal", "status", "id", "caller", "defer_loading", "strict"]
ITEMS = ["function_call", "function_call_output", "reasoning", "message"]


class Requests(random.Random):
    def several(self, make):
        count = 30 if self.random() < 0.02 else self.randrange(5)
        return [make() for _ in range(count)]

    def text(self):
        return self.choice(TEXTS)

    def data(self, depth=0):
        return {self.choice(KEYS): self.value(depth + 1) for _ in range(self.randrange(4))}

    def value(self, depth):
        if depth < 3 and self.random() < 0.3:
            return self.choice([self.data(depth), [self.value(depth + 1)], []])
        return self.choice([None, True, False, *NUMBERS, *TEXTS])

    def envelope(self, **members):
        if self.random() < 0.2:
            members["cache_control"] = self.choice(MARKERS)
        if self.random() < 0.2:
            members[self.choice(ECHOED)] = self.choice([None, [], "", False, True, {"type": "direct"}, self.data()])
        return dict(self.sample(list(members.items()), len(members)))

    def text_block(self):
        return self.envelope(type=self.choice(["text", "input_text", "output_text"]), text=self.text())

    def texts(self):
        return self.choice([self.text(), self.several(self.text_block)])

    def block(self):
        call = self.envelope(type="tool_use", name=self.text(), input=self.data())
        result = self.envelope(type="tool_result", is_error=False, content=self.texts())
        return self.choice([self.text_block(), call, result])

    def message(self):
        role = self.choice(["user", "assistant", "system", "developer", "tool"])
        return self.envelope(role=role, content=self.choice([self.text(), self.several(self.block), None]))

    def item(self):
        item = self.envelope(type=self.choice(ITEMS), id="item", output=self.texts())
        return self.choice([self.message(), item, {"id": "reference"}])

    def tool(self):
        schema = {"type": "object", "properties": self.data()}
        function = {"name": self.text(), "parameters": schema, "strict": False}
        shapes = [function, {"function": function}, {"name": self.text(), "input_schema": schema}, {"web_search": {}}]
        return self.envelope(**self.choice(shapes))

    def gemini_turn(self):
        parts = [{"text": self.text(), "thought": False}, {"inline_data": {"data": "a-_b" * 2000}}]
        parts += [{"function_call": {"args": self.data()}}, {"functionResponse": {"response": self.data()}}]
        return {"role": self.choice(["user", "model"]), "parts": self.sample(parts, 2)}

    def with_cache_points(self, make):
        return self.several(lambda: self.choice([make(), make(), {"cachePoint": {"type": "default"}}]))

    def converse_turn(self):
        result = {"toolResult": {"status": "success", "content": [{"json": self.data()}]}}
        content = self.with_cache_points(lambda: self.choice([{"text": self.text()}, result]))
        return {"role": self.choice(["user", "assistant"]), "content": content}

    def request(self, form):
        tools = self.several(self.tool)
        if form == "gemini":
            tools = [{"function_declarations": tools, "googleSearch": self.choice([None, {}])}]
            system = {"parts": [{"text": self.text()}]}
            return {"tools": tools, "system_instruction": system, "contents": self.several(self.gemini_turn)}
        if form == "converse":
            tools = self.with_cache_points(lambda: {"toolSpec": {"name": "a", "inputSchema": {"json": self.data()}}})
            system = self.with_cache_points(lambda: {"text": self.text()})
            return {"toolConfig": {"tools": tools}, "system": system, "messages": self.several(self.converse_turn)}
        if form == "responses":
            given = self.choice([self.text(), self.several(self.item)])
            return {"tools": tools, "instructions": self.text(), "input": given}
        if form == "chat":
            return {"tools": tools, "messages": self.several(self.message)}
        return self.envelope(tools=tools, system=self.texts(), messages=self.several(self.message))
