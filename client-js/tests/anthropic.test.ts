import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import Anthropic, { APIPromise } from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { Meter } from "../src/index.js";
import { CLAUDE, CLAUDE_USAGE, PRIVATE } from "./support/replies.js";
import { Collector, collect, segment, start, usageOf } from "./support/servers.js";

const REQUEST = {
  model: CLAUDE,
  max_tokens: 100,
  system: [{ type: "text", text: PRIVATE, cache_control: { type: "ephemeral", ttl: "1h" } }],
  messages: [{ role: "user", content: PRIVATE }],
} satisfies Anthropic.MessageCreateParams;
const STREAMED = { ...REQUEST, stream: true as const };
const TOOL = betaTool({ name: "look", description: PRIVATE, inputSchema: { type: "object" }, run: () => PRIVATE });

async function wrapped(t: TestContext) {
  const rig = await start(t, { app: "bot" });
  const connect = () => new Anthropic({ baseURL: rig.provider.url, apiKey: "none" });
  return { ...rig, connect, client: rig.meter.wrap(connect()) };
}

const WAYS: Record<string, (client: Anthropic) => PromiseLike<unknown>> = {
  create: (client) => client.messages.create(REQUEST),
  beta: (client) => client.beta.messages.create({ ...REQUEST, betas: ["one"] }),
  parse: (client) => client.messages.parse(REQUEST),
  withResponse: async (client) => (await client.messages.create(REQUEST).withResponse()).data,
  asResponse: async (client) => (await client.messages.create(REQUEST).asResponse()).json(),
  "a copy of a copy": (client) => client.withOptions({ timeout: 9000 }).withOptions({}).messages.create(REQUEST),
  "a stream": async (client) => collect(await client.messages.create(STREAMED)),
  "the stream helper": (client) => client.messages.stream(REQUEST).finalMessage(),
  "the beta stream helper": (client) => client.beta.messages.stream(REQUEST).finalMessage(),
  tee: async (client) => Promise.all((await client.messages.create(STREAMED)).tee().map(collect)),
  toReadableStream: async (client) => new Response((await client.messages.create(STREAMED)).toReadableStream()).text(),
  "a thread": (client) => threadOf(client).send(REQUEST.messages),
  "a thread's stream": (client) => threadOf(client).stream(REQUEST.messages).finalMessage(),
  "a raw stream's text": async (client) => (await client.messages.create(STREAMED).asResponse()).text(),
  "a raw stream's body": async (client) =>
    new Response((await client.messages.create(STREAMED).asResponse()).body).text(),
  async "a stream that is awaited late"(client) {
    const promise = client.messages.create(STREAMED);
    await promise.asResponse();
    return collect(await promise);
  },
};

function threadOf(client: Anthropic) {
  return client.beta.messages.thread({ model: CLAUDE, max_tokens: 9, system: REQUEST.system });
}

for (const [name, call] of Object.entries(WAYS)) {
  test(`${name} gives the same result, and one record with no text`, async (t) => {
    const { provider, client, connect, meter, sent } = await wrapped(t);
    const expected = await call(connect());
    const bodies = provider.requests.splice(0);
    assert.deepEqual(await call(client), expected);
    assert.deepEqual(provider.requests, bodies);
    const [record, ...others] = await sent();
    assert.deepEqual(usageOf(record), CLAUDE_USAGE);
    assert.deepEqual(
      [record.app, record.ttl, record.unfinished, others, meter.unmeasured],
      ["bot", "1h", undefined, [], 0],
    );
    assert.match(segment(record, "system").scheme, /^2\.messages\./);
    assert.ok(!JSON.stringify(record).includes(PRIVATE));
  });
}

test("the app gets the SDK's own promise, stream and errors", async (t) => {
  const { provider, client, sent } = await wrapped(t);
  const promise = client.messages.create(STREAMED);
  assert.ok(promise instanceof APIPromise);
  const stream = await promise;
  await collect(stream);
  await assert.rejects(collect(stream), /consumed stream/);
  provider.refusals = [400];
  await assert.rejects(client.messages.create(REQUEST), Anthropic.BadRequestError);
  await assert.rejects(client.messages.create(REQUEST, { signal: AbortSignal.abort() }), Anthropic.APIUserAbortError);
  assert.equal((await sent()).length, 1);
});

test("the SDK's retries are one call, and counting tokens is none", async (t) => {
  const { provider, client, sent } = await wrapped(t);
  provider.refusals = [529, 429];
  await client.messages.create(REQUEST);
  await client.messages.countTokens({ model: CLAUDE, messages: REQUEST.messages });
  assert.deepEqual(
    (await sent()).map((record) => record.request_id),
    ["req_3"],
  );
});

test("a call that nobody awaits is recorded", async (t) => {
  const { client, sent } = await wrapped(t);
  const promise = client.messages.create(REQUEST);
  while ((await sent()).length === 0) {
    await setTimeout(5);
  }
  assert.equal((await promise).id, "msg_1");
  assert.equal((await sent()).length, 1);
});

for (const stream of [false, true]) {
  test(`a tool runner's steps (stream: ${stream}) keep the context that made it`, async (t) => {
    const { client, meter, sent } = await wrapped(t);
    await meter.context({ user: "u" }, () =>
      client.beta.messages.toolRunner({ ...REQUEST, tools: [TOOL], stream: stream as true }),
    );
    const [first, second] = await sent();
    assert.deepEqual([first.user, second.user, second.conversation], ["u", "u", first.conversation]);
    assert.deepEqual(second.segments, [segment(first, "tools"), segment(first, "system")]);
  });
}

const CUT_SHORT: Record<string, (client: Anthropic) => Promise<unknown>> = {
  async "is left"(client) {
    for await (const _ of await client.messages.create(STREAMED)) break;
  },
  async "is aborted between events"(client) {
    const stream = await client.messages.create(STREAMED);
    await stream[Symbol.asyncIterator]().next();
    stream.controller.abort();
  },
  async "is cancelled as a ReadableStream"(client) {
    const reader = (await client.messages.create(STREAMED)).toReadableStream().getReader();
    await reader.read();
    await reader.cancel();
  },
  async "is read raw and cancelled"(client) {
    const reader = (await client.messages.create(STREAMED).asResponse()).body?.getReader();
    await reader?.read();
    await reader?.cancel();
  },
  async "is aborted through its helper"(client) {
    const stream = client.messages.stream(REQUEST);
    await assert.rejects(stream.on("text", () => stream.abort()).done(), Anthropic.APIUserAbortError);
  },
};

for (const [name, call] of Object.entries(CUT_SHORT)) {
  test(`a stream that ${name} is recorded as unfinished`, async (t) => {
    const { provider, client, sent } = await wrapped(t);
    provider.stop = { after: 3, by: "hanging" };
    await call(client);
    const [record, ...others] = await sent();
    assert.deepEqual([usageOf(record), record.unfinished, others], [{ ...CLAUDE_USAGE, output_tokens: 1 }, true, []]);
  });
}

test("a stream that breaks off raises the same error, and is recorded", async (t) => {
  const { provider, client, connect, sent } = await wrapped(t);
  provider.stop = { after: 3, by: "breaking" };
  const read = (through: Anthropic) => through.messages.stream(REQUEST).done().catch(String);
  assert.equal(await read(client), await read(connect()));
  assert.deepEqual(
    (await sent()).map((record) => record.unfinished),
    [true],
  );
});

test("a call succeeds although its prompt cannot be read", async (t) => {
  const { client, sent, warnings } = await wrapped(t);
  let reads = 0;
  const message = {
    role: "user" as const,
    get content() {
      reads += 1;
      assert.ok(reads > 1, PRIVATE);
      return PRIVATE;
    },
  };
  await client.post("/v1/messages", { body: { ...REQUEST, messages: [message] } });
  const [record] = await sent();
  assert.deepEqual([usageOf(record), record.segments], [CLAUDE_USAGE, undefined]);
  assert.deepEqual(warnings(), ["Cachemeter could not read a prompt (AssertionError). This is logged once."]);
});

test("a client reports to the last meter that wrapped it, once", async (t) => {
  const { client, sent } = await wrapped(t);
  const other = await Collector.start(t);
  const meter = new Meter({ url: other.url, key: "other" });
  await meter.wrap(meter.wrap(client)).messages.create(REQUEST);
  await meter.flush();
  assert.deepEqual([(await sent()).length, other.records.length], [0, 1]);
  assert.throws(() => meter.wrap({}), /sdk 0.52 or later, or of openai 5/);
});

test("later changes to the request, response and tags do not reach the record", async (t) => {
  const { client, meter, sent } = await wrapped(t);
  const request = structuredClone(REQUEST);
  const tags = { team: "a" };
  const response = await meter.context({ tags }, () => client.messages.create(request));
  request.messages.push({ role: "user", content: PRIVATE });
  response.usage.input_tokens = 0;
  tags.team = "b";
  const [record] = await sent();
  assert.deepEqual([segment(record, "history").count, usageOf(record), record.tags], [1, CLAUDE_USAGE, { team: "a" }]);
});

test("concurrent contexts stay apart across awaits, and nested ones add up", async (t) => {
  const { client, meter, sent } = await wrapped(t);
  const serve = (user: string, wait: number) =>
    meter.context({ user, tags: { outer: user } }, async () => {
      await setTimeout(wait);
      await meter.context({ tags: { inner: "yes" }, user: undefined }, () => client.messages.create(REQUEST));
    });
  await Promise.all([serve("a", 20), serve("b", 1)]);
  await client.messages.create(REQUEST);
  const seen = (await sent()).map((record) => `${record.user} ${JSON.stringify(record.tags)}`).sort();
  assert.deepEqual(seen, ['a {"outer":"a","inner":"yes"}', 'b {"outer":"b","inner":"yes"}', "undefined undefined"]);
});

test("the app's repeat of a refused call stays in its conversation", async (t) => {
  const { provider, client, sent } = await wrapped(t);
  const { role, content } = await client.messages.create(REQUEST);
  const next = { ...REQUEST, messages: [...REQUEST.messages, { role, content }, ...REQUEST.messages] };
  provider.refusals = [400];
  await assert.rejects(client.messages.create(next));
  await client.messages.create(next);
  const [first, second] = await sent();
  assert.deepEqual([second.conversation, segment(second, "history").extends_count], [first.conversation, 1]);
});

test("a flush waits for a raw call whose prompt Web Crypto is still hashing", async (t) => {
  const { sign } = crypto.subtle;
  t.mock.method(process, "getBuiltinModule", () => undefined);
  t.mock.method(crypto.subtle, "sign", (...given: Parameters<typeof sign>) =>
    setTimeout(20, sign.apply(crypto.subtle, given)),
  );
  const { client, sent } = await wrapped(t);
  const response = await client.messages.create(REQUEST).asResponse();
  assert.deepEqual((await sent()).map(usageOf), [CLAUDE_USAGE]);
  assert.ok(response.ok);
});
