import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import * as ai7 from "ai";
import { MockLanguageModelV4 } from "ai/test";
import * as ai5 from "ai5";
import { createAnthropic as createAnthropic5 } from "ai5-anthropic";
import * as ai6 from "ai6";
import { createAnthropic as createAnthropic6 } from "ai6-anthropic";
import { z } from "zod";
import type { Middleware } from "../src/index.js";
import {
  CHAT_USAGE,
  CLAUDE,
  CLAUDE_USAGE,
  GPT,
  type Loose,
  PRIVATE,
  RESPONSES_USAGE,
  TEXT,
} from "./support/replies.js";
import { collect, segment, start, usageOf } from "./support/servers.js";

const apiKey = "none";
const providerOptions = { anthropic: { cacheControl: { type: "ephemeral", ttl: "1h" } } };
const ASKED = { system: PRIVATE, messages: [{ role: "user" as const, content: PRIVATE, providerOptions }] };
const tools = { look: { inputSchema: z.object({}), execute: async () => PRIVATE } };

// Written out for each version, so that the compiler checks the middleware against each one's types.
const VERSIONS: Record<string, [Loose, (baseURL: string, middleware: Middleware) => unknown]> = {
  5: [
    ai5,
    (baseURL, middleware) =>
      ai5.wrapLanguageModel({ model: createAnthropic5({ baseURL, apiKey })(CLAUDE), middleware }),
  ],
  6: [
    ai6,
    (baseURL, middleware) =>
      ai6.wrapLanguageModel({ model: createAnthropic6({ baseURL, apiKey })(CLAUDE), middleware }),
  ],
  7: [
    ai7,
    (baseURL, middleware) => ai7.wrapLanguageModel({ model: createAnthropic({ baseURL, apiKey })(CLAUDE), middleware }),
  ],
};

for (const [version, [ai, modelAt]] of Object.entries(VERSIONS)) {
  describe(`AI SDK ${version}`, () => {
    for (const way of ["generateText", "streamText"]) {
      test(`${way} records each step of a tool loop`, async (t) => {
        const { provider, meter, sent } = await start(t);
        const model = modelAt(provider.url, meter.middleware({ agent: "planner" }));
        const request = { ...ASKED, model, tools, stopWhen: ai.stepCountIs(5) };
        const result = await meter.context({ user: "u" }, () => ai[way](request));
        await result.consumeStream?.();
        assert.equal(await result.text, TEXT);
        const records = await sent();
        const [first, second] = records;
        assert.deepEqual(records.map(usageOf), [CLAUDE_USAGE, CLAUDE_USAGE]);
        assert.deepEqual(
          [second.ttl, second.user, second.agent, second.conversation],
          ["1h", "u", "planner", first.conversation],
        );
        assert.equal(segment(second, "history").extends, segment(first, "history").hash);
        assert.ok(!JSON.stringify(records).includes(PRIVATE));
      });
    }

    test("record takes a result as its steps, and a step as one call", async (t) => {
      const { provider, meter, sent } = await start(t);
      const model = modelAt(provider.url, {} as Middleware);
      const result = await ai.generateText({ ...ASKED, model, tools, stopWhen: ai.stepCountIs(5) });
      meter.record(result);
      meter.record(result.steps[0]);
      const records = await sent();
      const calls = records.map(({ response }) => [response.id, response.model, response.usage.outputTokens]);
      assert.deepEqual(
        calls,
        [1, 2, 1].map((number) => [`msg_${number}`, CLAUDE, CLAUDE_USAGE.output_tokens]),
      );
      assert.ok(!JSON.stringify(records).includes(PRIVATE));
    });

    test("the model's stream has raw chunks only if they were asked for", async (t) => {
      const { provider, meter } = await start(t);
      const model: Loose = modelAt(provider.url, meter.middleware());
      const prompt = [{ role: "user", content: [{ type: "text", text: PRIVATE }] }];
      for (const includeRawChunks of [false, true]) {
        const parts: Loose[] = await collect((await model.doStream({ prompt, includeRawChunks })).stream);
        assert.equal(parts.filter((part) => part.type === "raw").length, includeRawChunks ? 6 : 0);
      }
    });

    test("an aborted stream is recorded as unfinished, and a refusal reaches the app", async (t) => {
      const { provider, meter, sent } = await start(t);
      const model = modelAt(provider.url, meter.middleware());
      const stop = new AbortController();
      provider.stop = { after: 3, by: "hanging" };
      await ai
        .streamText({
          ...ASKED,
          model,
          abortSignal: stop.signal,
          onChunk: ({ chunk }: Loose) => chunk.type === "text-delta" && stop.abort(),
        })
        .consumeStream();
      provider.refusals = [400];
      await assert.rejects(ai.generateText({ ...ASKED, model }), { statusCode: 400 });
      const [record, ...others] = await sent();
      assert.deepEqual([usageOf(record).cache_creation_input_tokens, record.unfinished, others], [300, true, []]);
    });
  });
}

test("the middleware and wrap give one prompt the same fingerprints", async (t) => {
  const { provider, meter, sent } = await start(t);
  const model = createAnthropic({ baseURL: provider.url, apiKey })(CLAUDE);
  await ai7.generateText({
    model: ai7.wrapLanguageModel({ model, middleware: meter.middleware() }),
    system: "Rules.",
    prompt: "Hi",
  });
  const client = meter.wrap(new Anthropic({ baseURL: provider.url, apiKey }));
  await client.messages.create({
    model: CLAUDE,
    max_tokens: 9,
    system: "Rules.",
    messages: [{ role: "user", content: "Hi" }],
  });
  const [first, second] = await sent();
  assert.deepEqual([first.segments, first.segments.length], [second.segments, 2]);
});

test("OpenAI's two APIs are told apart", async (t) => {
  const { provider, meter, sent } = await start(t);
  const openai = createOpenAI({ baseURL: provider.url, apiKey });
  for (const inner of [openai.chat(GPT), openai.responses(GPT)]) {
    const model = ai7.wrapLanguageModel({ model: inner, middleware: meter.middleware() });
    await ai7.streamText({ ...ASKED, model }).consumeStream();
  }
  const records = await sent();
  assert.deepEqual(records.map(usageOf), [CHAT_USAGE, RESPONSES_USAGE]);
  assert.deepEqual(
    records.map((record) => segment(record, "system").scheme.split(".")[1]),
    ["chat", "responses"],
  );
  assert.ok(!JSON.stringify(records).includes(PRIVATE));
});

test("a model that shows no body is recorded from the SDK's own prompt and counts", async (t) => {
  const { meter, sent } = await start(t);
  const inner = new MockLanguageModelV4({
    provider: "gateway",
    modelId: `anthropic/${CLAUDE}`,
    doGenerate: {
      content: [{ type: "text", text: PRIVATE }],
      finishReason: { unified: "stop", raw: "stop" },
      usage: {
        inputTokens: { total: 2311, noCache: 11, cacheRead: 2000, cacheWrite: 300 },
        outputTokens: { total: 40, text: 40, reasoning: 0 },
      },
      providerMetadata: { anthropic: { usage: CLAUDE_USAGE, stopSequence: PRIVATE, logprobs: [{ token: PRIVATE }] } },
      warnings: [],
    },
  });
  const model = ai7.wrapLanguageModel({ model: inner, middleware: meter.middleware() });
  await ai7.generateText({ ...ASKED, model });
  await ai7.generateText({ model, system: PRIVATE, prompt: PRIVATE });
  const [marked, unmarked] = await sent();
  assert.deepEqual([marked.model, marked.ttl, marked.usage.inputTokens], [`anthropic/${CLAUDE}`, "1h", 2311]);
  assert.deepEqual(marked.providerMetadata, { anthropic: { usage: CLAUDE_USAGE } });
  assert.match(segment(marked, "system").scheme, /^2\.ai-sdk\./);
  assert.deepEqual(marked.segments, unmarked.segments);
});
