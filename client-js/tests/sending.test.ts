import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Meter } from "../src/index.js";
import { CLAUDE, CLAUDE_USAGE, type Loose, PRIVATE, replyTo } from "./support/replies.js";
import { answer, start, usageOf } from "./support/servers.js";

const RESPONSE = { model: CLAUDE, usage: CLAUDE_USAGE };

test("record takes a response, a stream's events, a batch result and a bare usage block, and sends no text", async (t) => {
  const { meter, sent } = await start(t, { app: "bot", tags: { team: "a" } });
  const { whole, events } = replyTo("/v1/messages", {}, 1);
  meter.record(whole, { release: "1.4.0", tags: { plan: "pro" } });
  meter.record(events);
  meter.record({ ...CLAUDE_USAGE, prompt: PRIVATE, cache_key: PRIVATE, prompt_token_ids: [7, 8] }, { model: CLAUDE });
  meter.record(events.slice(0, 3));
  meter.record({ custom_id: PRIVATE, result: { type: "succeeded", message: whole } });
  const records = await sent();
  const [first, , , partial, batched] = records;
  assert.deepEqual(records.slice(0, 3).map(usageOf), Array(3).fill(CLAUDE_USAGE));
  assert.deepEqual([first.app, first.release, first.tags], ["bot", "1.4.0", { team: "a", plan: "pro" }]);
  assert.deepEqual([first.unfinished, partial.unfinished, batched.service_tier], [undefined, true, "batch"]);
  assert.ok(!JSON.stringify(records).includes(PRIVATE));
});

test("records are sent in the background, by meters that share a batch", async (t) => {
  const { meter, collector } = await start(t);
  meter.record(RESPONSE);
  new Meter({ url: `${collector.url}/`, key: " secret\n" }).record(RESPONSE);
  while (collector.batches.length === 0) {
    await setTimeout(20);
  }
  assert.equal(collector.records.length, 2);
});

test("a retry repeats the same ids, and waits as long as the server asks, even for a flush", async (t) => {
  const { meter, collector } = await start(t);
  const times: number[] = [];
  collector.intercept = (_, response) => {
    times.push(Date.now());
    if (times.length === 1) answer(response, 503, {}, { "Retry-After": "1" });
    if (times.length === 2) response.destroy();
    return times.length < 3;
  };
  meter.record(RESPONSE);
  assert.equal(await meter.flush(200), false);
  assert.equal(await meter.flush(), true);
  const [first, second, third]: Loose[] = collector.batches;
  assert.deepEqual([second, third, meter.dropped], [first, first, 0]);
  assert.match(first[0].request_id, /^client-[0-9a-f]{32}$/);
  assert.ok(Number(times[1]) - Number(times[0]) >= 990);
});

test("a batch that is too large is split, until only the record at fault is dropped", async (t) => {
  const { meter, collector } = await start(t);
  collector.intercept = (batch, response) => {
    const isTooLarge = batch.some((record: Loose) => record.id === "5");
    if (isTooLarge) answer(response, 413, {});
    return isTooLarge;
  };
  for (const id of "01234567") {
    meter.record(RESPONSE, { id });
  }
  assert.equal(await meter.flush(), false);
  assert.deepEqual([collector.records.map((record) => record.id).join(""), meter.dropped], ["0123467", 1]);
  assert.equal(await meter.flush(), true);
});

test("a flush sends again what a request that never ended was carrying", async (t) => {
  const { meter, collector } = await start(t);
  t.mock.method(globalThis, "fetch", () => new Promise(() => undefined), { times: 1 });
  meter.record(RESPONSE);
  assert.equal(await meter.flush(200), false);
  const later = Date.now() + 60_000;
  t.mock.method(Date, "now", () => later);
  assert.deepEqual([await meter.flush(), collector.records.length], [true, 1]);
});

test("the queue is bounded, and batches are too", async (t) => {
  const { meter, collector, warnings } = await start(t, { maxQueued: 600 });
  for (let count = 0; count < 650; count += 1) {
    meter.record(RESPONSE);
  }
  assert.equal(await meter.flush(), false);
  assert.deepEqual([collector.batches.map((batch) => batch.length), meter.dropped], [[500, 100], 50]);
  assert.match(warnings().join("\n"), /^[^\n]*the queue is full[^\n]*$/);
});

for (const [name, status, body, dropped, logged] of [
  ["rejects one record", 200, { rejected: [{ index: 1, error: "model is missing" }] }, 1, /model is missing/],
  ["does not know the key", 401, { detail: "Unknown key" }, 2, /401.*Unknown key/],
  ["is not Cachemeter", 200, "Welcome", 2, /did not answer as Cachemeter does/],
] as const) {
  test(`a server that ${name} is not asked again, and the loss is counted`, async (t) => {
    const { meter, collector, warnings } = await start(t);
    collector.intercept = (_, response) => answer(response, status, body) === undefined;
    meter.record(RESPONSE);
    meter.record(RESPONSE);
    assert.deepEqual([await meter.flush(), meter.dropped, collector.batches.length], [false, dropped, 1]);
    assert.match(warnings().join(), logged);
  });
}

test("record never throws, and logs no text", async (t) => {
  const { meter, warnings, sent } = await start(t);
  const loop: Loose = {};
  loop.usage = loop;
  meter.record(loop);
  meter.record({
    get usage() {
      throw new Error(PRIVATE);
    },
  });
  meter.record(RESPONSE, { user: 17n, tags: { account: 18n } });
  const kept = (await sent()).map((record) => [record.user, record.tags]);
  assert.deepEqual([kept, meter.dropped], [[["17", { account: "18" }]], 2]);
  assert.ok(!warnings().join().includes(PRIVATE));
});

test("a meter needs a usable URL and key", () => {
  for (const [url, key] of [
    ["localhost:8000", "key"],
    ["http://a:b@localhost", "key"],
    ["http://localhost", "clé"],
  ]) {
    assert.throws(() => new Meter({ url, key }), /CACHEMETER_URL and CACHEMETER_KEY/);
  }
});
