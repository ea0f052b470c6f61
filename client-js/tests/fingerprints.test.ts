import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import type { Fields } from "../src/fields.js";
import { Fingerprints } from "../src/fingerprints/linking.js";
import { Prompt } from "../src/fingerprints/prompt.js";
import { snapshotOf } from "../src/fingerprints/snapshot.js";
import type { Json } from "../src/json.js";
import type { Loose } from "./support/replies.js";
import { segment } from "./support/servers.js";

const VECTORS = JSON.parse(readFileSync(new URL("../../client/fingerprint-vectors.json", import.meta.url), "utf8"));

function link(fingerprints: Fingerprints, request: Json, form = "messages", fields: Fields = {}) {
  return fingerprints.link(snapshotOf(new Prompt(request, form)), fields);
}

function talk(...texts: string[]): Json {
  return { messages: texts.map((content, index) => ({ role: index % 2 ? "assistant" : "user", content })) };
}

function withWebCrypto(key: string, toolNames: boolean): Fingerprints {
  const { getBuiltinModule } = process;
  Object.assign(process, { getBuiltinModule: undefined });
  const fingerprints = new Fingerprints(key, toolNames);
  Object.assign(process, { getBuiltinModule });
  return fingerprints;
}

const MAKERS = { Node: (key: string, names: boolean) => new Fingerprints(key, names), "Web Crypto": withWebCrypto };

for (const [name, make] of Object.entries(MAKERS)) {
  describe(`hashing with ${name}`, () => {
    for (const vector of VECTORS.cases) {
      test(vector.name, async () => {
        for (const request of vector.requests) {
          const described = await link(make(VECTORS.key, true), JSON.parse(request), vector.form).described;
          assert.deepEqual(described?.segments, vector.segments, request.slice(0, 300));
        }
      });
    }

    test("calls are linked in the order made, however long each takes to hash", async () => {
      const fingerprints = make("key", false);
      const slow = { ...talk("a"), system: "long ".repeat(400_000) };
      const requests = [slow, talk("b"), talk("a", "1", "c"), talk("b", "2", "d"), talk("a", "1", "branch")];
      const described = await Promise.all(requests.map((request) => link(fingerprints, request).described));
      const conversations = described.map((one) => one?.conversation);
      assert.deepEqual(
        conversations.map((id) => conversations.indexOf(id)),
        [0, 1, 0, 1, 4],
      );
    });

    test("a thread that Anthropic holds can be carried on before its first turn is hashed", async () => {
      const fingerprints = make("key", false);
      const first = link(fingerprints, { ...talk("a"), system: "Rules.", thread: { type: "create" } });
      first.identified("msg_1");
      const second = await link(fingerprints, { ...talk("b"), thread: { previous_message_id: "msg_1" } }).described;
      const opened = await first.described;
      assert.deepEqual(second, { conversation: opened?.conversation, segments: [segment(opened, "system")] });
    });
  });
}

test("a repeat stays in its conversation, and two that open alike stay apart", async () => {
  const fingerprints = new Fingerprints("key", false);
  const histories = ["a", "a1b", "a1b", "a", "a", "a1b", "a1b2c"];
  const described = await Promise.all(histories.map((texts) => link(fingerprints, talk(...texts)).described));
  const conversations = described.map((one) => one?.conversation);
  assert.deepEqual(
    conversations.map((id) => conversations.indexOf(id)),
    [0, 0, 0, 3, 4, 4, 4],
  );
  assert.deepEqual(described[2], described[1]);
});

test("turns that another process made are allowed for", async () => {
  const fingerprints = new Fingerprints("key", false);
  const counts = [];
  for (const texts of ["a", "a1b", "a1b2c3d", "a"]) {
    const described = await link(fingerprints, talk(...texts), "messages", { conversation: "c" }).described;
    counts.push(segment(described, "history").extends_count);
  }
  assert.deepEqual(counts, [undefined, 1, 5, 1]);
});

test("what JSON.stringify leaves out or respells is hashed as it is sent", async () => {
  const schema = { type: "object", properties: { gone: undefined }, since: new Date(0) };
  const tool = {
    name: "look",
    description: undefined,
    run() {},
    input_schema: schema,
    at: new URL("https://a.example"),
  };
  const request = { ...talk("a"), tools: [tool] };
  const [given, sent]: Loose[] = await Promise.all(
    [request, JSON.parse(JSON.stringify(request))].map((body) => link(new Fingerprints("key", false), body).described),
  );
  assert.deepEqual(given.segments, sent.segments);
  assert.equal(segment(given, "tools").names, undefined);
});
