import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import Anthropic from "@anthropic-ai/sdk";
import { withCacheMarkers } from "../src/index.js";
import { CLAUDE, type Loose } from "./support/replies.js";
import { answer, start } from "./support/servers.js";

const SHORT = { type: "ephemeral" } as const;
const LONG = { type: "ephemeral", ttl: "1h" } as const;
const REQUEST: Anthropic.MessageCreateParamsNonStreaming = {
  model: CLAUDE,
  max_tokens: 100,
  tools: [{ name: "look", input_schema: { type: "object" } }],
  system: "Rules.",
  messages: [{ role: "user", content: "Hi" }],
};

function text(words: string, cache_control?: object) {
  return { type: "text", text: words, ...(cache_control && { cache_control }) };
}

async function wrapped(t: TestContext) {
  const rig = await start(t, { app: "bot" });
  return { ...rig, client: rig.meter.wrap(new Anthropic({ baseURL: rig.provider.url, apiKey: "none" })) };
}

async function until(isDone: () => boolean): Promise<void> {
  while (!isDone()) {
    await setTimeout(5);
  }
}

test("markers go on a copy's tools, system prompt, memory and history", () => {
  const before = structuredClone(REQUEST);
  const marked: Loose = withCacheMarkers(REQUEST, { ttl: "1h", memory: "Likes tea.", history: true });
  assert.deepEqual(marked.tools[0].cache_control, LONG);
  assert.deepEqual(marked.system, [text("Rules.", LONG), text("Likes tea.", LONG)]);
  assert.deepEqual(marked.messages, [{ role: "user", content: [text("Hi", LONG)] }]);
  assert.deepEqual(REQUEST, before);
  assert.throws(() => withCacheMarkers(REQUEST, { ttl: "2h" as never }), /"5m" or "1h"/);
});

test("markers stay within four, and keep 1h before 5m", () => {
  const result = { type: "tool_result", tool_use_id: "1", content: [text("a", LONG), text("b", SHORT)] };
  const messages = [
    { role: "user", content: [result] },
    { role: "assistant", content: [text("c"), { type: "thinking" }] },
  ];
  const marked: Loose = withCacheMarkers({ ...REQUEST, messages }, { ttl: "1h", history: true });
  assert.deepEqual(marked.messages[1].content, [text("c", SHORT), { type: "thinking" }]);
  assert.deepEqual([marked.system, marked.tools], [[text("Rules.", LONG)], REQUEST.tools]);
  assert.deepEqual(withCacheMarkers({ ...REQUEST, messages }).system, [text("Rules.", LONG)]);
});

test("warmUp writes the prefix without output, and starts no conversation", async (t) => {
  const { provider, client, meter, sent } = await wrapped(t);
  const request = { ...withCacheMarkers(REQUEST), stream: true, betas: ["one", "two"], messages: [] };
  assert.equal(await meter.warmUp(client, request), 300);
  const messages = [{ role: "user", content: "." }];
  assert.deepEqual(provider.requests, [{ ...withCacheMarkers(REQUEST), max_tokens: 0, messages }]);
  const [record] = await sent();
  assert.deepEqual([record.kind, record.conversation, provider.betas], ["warmup", undefined, ["one,two"]]);
  await assert.rejects(meter.warmUp(client, { ...REQUEST, tool_choice: { type: "any" } }), /a forced tool/);
});

test("keepWarm pings a shared prefix once for all threads, and a marked history for its own", async (t) => {
  const { provider, client, meter, sent } = await wrapped(t);
  const keeper = meter.keepWarm(client, { maxPings: 2, everyMs: 150 });
  const ask = (conversation: string, history: boolean) =>
    meter.context({ conversation }, () =>
      client.messages.create(withCacheMarkers(REQUEST, { history }), { headers: { "anthropic-beta": "one" } }),
    );
  await Promise.all([ask("a", false), ask("b", false), ask("c", true), client.messages.create(REQUEST)]);
  await until(() => provider.requests.length >= 8);
  await setTimeout(300);
  keeper.stop();
  const pings = (await sent()).filter((record) => record.kind === "keep_warm");
  assert.deepEqual(pings.map((record) => record.conversation).sort(), ["c", "c", undefined, undefined]);
  assert.deepEqual(
    provider.betas.filter((_, index) => provider.requests[index].max_tokens === 0),
    Array(4).fill("one"),
  );
});

test("keepWarm takes its limit from replay, and is off if that cannot be read", async (t) => {
  const { provider, collector, client, meter, warnings } = await wrapped(t);
  let status = 200;
  collector.intercept = (_, response, request) => {
    const isReplay = String(request.url).startsWith("/api/v1/replay?app=bot&from=");
    if (isReplay) answer(response, status, { best: "keep_warm", policies: { keep_warm: { max_pings: 3 } } });
    return isReplay;
  };
  assert.equal(await meter.recommendedPings(), 3);
  status = 403;
  meter.keepWarm(client, { everyMs: 1 });
  await client.messages.create(withCacheMarkers(REQUEST));
  await until(() => warnings().length > 0);
  await setTimeout(50);
  assert.match(warnings().join(), /Keep-warm is off.*403/);
  assert.equal(provider.requests.length, 1);
});
