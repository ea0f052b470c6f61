import assert from "node:assert/strict";
import { describe, type TestContext, test } from "node:test";
import OpenAI, { AzureOpenAI } from "openai";
import OpenAI6 from "openai6";
import { CHAT_USAGE, GPT, PRIVATE, RESPONSES_USAGE } from "./support/replies.js";
import { collect, segment, start, usageOf } from "./support/servers.js";

const CHAT = { model: GPT, messages: [{ role: "user" as const, content: PRIVATE }] };
const STREAMED = { ...CHAT, stream: true as const };
const RESPONSE = { model: GPT, instructions: PRIVATE, input: PRIVATE };
const TOOL = {
  type: "function" as const,
  function: { name: "look", description: PRIVATE, parameters: {}, function: () => PRIVATE },
};

const WAYS: Record<string, (client: OpenAI) => PromiseLike<unknown>> = {
  chat: (client) => client.chat.completions.create(CHAT),
  "chat's parse": (client) => client.chat.completions.parse(CHAT),
  "chat's withResponse": async (client) => (await client.chat.completions.parse(CHAT).withResponse()).data,
  "chat's asResponse": async (client) => (await client.chat.completions.create(CHAT).asResponse()).json(),
  "chat on a copy": (client) => client.withOptions({ maxRetries: 0 }).chat.completions.create(CHAT),
  "chat streamed": async (client) => collect(await client.chat.completions.create(STREAMED)),
  "chat streamed, withResponse": async (client) =>
    collect((await client.chat.completions.create(STREAMED).withResponse()).data),
  "chat streamed with usage": async (client) =>
    collect(await client.chat.completions.create({ ...STREAMED, stream_options: { include_usage: true } })),
  "chat's stream helper": (client) => client.chat.completions.stream(CHAT).finalChatCompletion(),
  "chat's tee": async (client) => Promise.all((await client.chat.completions.create(STREAMED)).tee().map(collect)),
  "chat's toReadableStream": async (client) =>
    new Response((await client.chat.completions.create(STREAMED)).toReadableStream()).text(),
  responses: (client) => client.responses.create(RESPONSE),
  "responses' parse": (client) => client.responses.parse(RESPONSE),
  "responses' compact": (client) => client.responses.compact(RESPONSE),
  "responses streamed": async (client) => collect(await client.responses.create({ ...RESPONSE, stream: true })),
  "responses' stream helper": (client) => client.responses.stream(RESPONSE).finalResponse(),
};

// npm installs version 6 on Node 20.
for (const [version, Client] of Object.entries({ 7: OpenAI, 6: OpenAI6 as unknown as typeof OpenAI })) {
  async function wrapped(t: TestContext) {
    const rig = await start(t);
    const connect = () => new Client({ baseURL: rig.provider.url, apiKey: "none" });
    return { ...rig, connect, client: rig.meter.wrap(connect()) };
  }

  describe(`openai ${version}`, () => {
    for (const [name, call] of Object.entries(WAYS)) {
      test(`${name} gives the same result, and one record with no text`, async (t) => {
        const { provider, client, connect, meter, sent } = await wrapped(t);
        const expected = await call(connect());
        provider.requests = [];
        assert.deepEqual(await call(client), expected);
        const [record, ...others] = await sent();
        const [form, usage] = name.startsWith("chat") ? ["chat", CHAT_USAGE] : ["responses", RESPONSES_USAGE];
        assert.deepEqual([usageOf(record), record.unfinished, others, meter.unmeasured], [usage, undefined, [], 0]);
        assert.equal(segment(record, "history").scheme.split(".")[1], form);
        assert.ok(!JSON.stringify(record).includes(PRIVATE));
      });
    }

    test("runTools records each step of one conversation", async (t) => {
      const { client, sent } = await wrapped(t);
      await client.chat.completions.runTools({ ...CHAT, tools: [TOOL] }).done();
      await client.chat.completions.runTools({ ...STREAMED, tools: [TOOL] }).done();
      const records = await sent();
      const conversations = records.map((record) => record.conversation);
      assert.deepEqual(records.map(usageOf), Array(4).fill(CHAT_USAGE));
      assert.deepEqual(
        conversations.map((id) => conversations.indexOf(id)),
        [0, 0, 2, 2],
      );
    });

    test("an answer that parse refuses is recorded", async (t) => {
      const { provider, client, sent } = await wrapped(t);
      provider.change = (reply) => Object.assign(reply.choices[0], { finish_reason: "length" });
      await assert.rejects(client.chat.completions.parse(CHAT), /length limit/);
      assert.deepEqual((await sent()).map(usageOf), [CHAT_USAGE]);
    });

    test("usage is not asked for where its chunk could not be hidden, or is unwanted", async (t) => {
      const { provider, client, connect, meter } = await wrapped(t);
      await (await client.chat.completions.create(STREAMED).asResponse()).text();
      await collect(await meter.wrap(connect(), { askForUsage: false }).chat.completions.create(STREAMED));
      assert.deepEqual([provider.requests, meter.unmeasured], [[STREAMED, STREAMED], 2]);
    });

    test("an abandoned stream is counted as unmeasured, and a refusal is not", async (t) => {
      const { provider, client, meter, sent } = await wrapped(t);
      provider.stop = { after: 1, by: "hanging" };
      for await (const _ of await client.chat.completions.create(Object.freeze(STREAMED))) break;
      provider.refusals = [401];
      await assert.rejects(client.responses.create(RESPONSE), Client.AuthenticationError);
      assert.deepEqual([await sent(), meter.unmeasured], [[], 1]);
    });

    test("a thread that OpenAI holds is one conversation", async (t) => {
      const { client, sent } = await wrapped(t);
      const input = [{ role: "developer" as const, content: PRIVATE }, ...CHAT.messages];
      const { id } = await client.responses.create({
        model: GPT,
        input,
        prompt_cache_options: { ttl: "12h" } as never,
      });
      await client.responses.create({ model: GPT, input: PRIVATE, previous_response_id: id });
      await client.responses.create({ ...RESPONSE, previous_response_id: "resp_elsewhere" });
      await client.responses.create({ ...RESPONSE, conversation: { id: "conv_1" } });
      const [first, second, unknown, held] = await sent();
      assert.deepEqual([second.conversation, second.segments], [first.conversation, [segment(first, "system")]]);
      assert.deepEqual(
        [first.ttl, unknown.segments, held.conversation, held.segments.length],
        ["12h", [], "conv_1", 1],
      );
    });

    test("a background response is recorded when it is fetched, and another is not", async (t) => {
      const { provider, client, meter, sent } = await wrapped(t);
      await client.responses.retrieve("resp_old");
      provider.change = (reply) => Object.assign(reply, { background: true, usage: null });
      await client.responses.create({ ...RESPONSE, background: true });
      provider.change = (reply) => Object.assign(reply, { background: true });
      await client.responses.retrieve("resp_2");
      const [record, ...others] = await sent();
      assert.deepEqual(
        [usageOf(record), record.timestamp, others, meter.unmeasured],
        [RESPONSES_USAGE, undefined, [], 0],
      );
    });
  });
}

test("the seller is named by the client's class or host", async (t) => {
  const { provider, meter, sent } = await start(t);
  const toProvider: typeof fetch = (_, init) => fetch(`${provider.url}/chat/completions`, init);
  const common = { apiKey: "none", fetch: toProvider };
  await meter
    .wrap(new AzureOpenAI({ ...common, baseURL: provider.url, apiVersion: "1" }))
    .chat.completions.create(CHAT);
  await meter.wrap(new OpenAI({ ...common, baseURL: "https://openrouter.ai/api/v1" })).chat.completions.create(CHAT);
  assert.deepEqual(
    (await sent()).map((record) => record.provider),
    ["azure", "openrouter"],
  );
});
