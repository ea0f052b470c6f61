// The AI SDK's tool loop, through the JavaScript client's middleware. It compiles against versions 5, 6 and 7.
import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool, wrapLanguageModel } from "ai";
import { z } from "zod";
import { type App, BEDROCK_CLAUDE, CLAUDE, GPT, MARKER, play, QUESTION, STEPS } from "./client_playing.js";

const marked = { anthropic: { cacheControl: MARKER }, bedrock: { cachePoint: { type: "default", ttl: "1h" } } };

async function toolLoop(app: App, model: Parameters<typeof wrapLanguageModel>[0]["model"]) {
  const ttl = app.name.includes("responses") ? String(process.env.OPENAI_TTL) : "30m";
  const request = {
    model: wrapLanguageModel({ model, middleware: app.meter.middleware() }),
    messages: [{ role: "user" as const, content: QUESTION, providerOptions: marked }],
    prepareStep: () => ({ system: app.instructions() }),
    tools: { look_up: tool({ inputSchema: z.object({}), execute: async () => "shipped" }) },
    stopWhen: stepCountIs(STEPS),
    providerOptions: { openai: { store: false, promptCacheOptions: { ttl } } },
  };
  await (app.isStreamed ? streamText(request).consumeStream() : generateText(request));
}

await play({
  anthropic: (app) => toolLoop(app, createAnthropic({ baseURL: `${app.url}/v1` })(CLAUDE)),
  bedrock: (app) => toolLoop(app, createAmazonBedrock({ baseURL: app.url })(BEDROCK_CLAUDE)),
  openai_chat: (app) => toolLoop(app, createOpenAI({ baseURL: `${app.url}/v1` }).chat(GPT)),
  openai_responses: (app) => toolLoop(app, createOpenAI({ baseURL: `${app.url}/v1` }).responses(GPT)),
  gemini: (app) => toolLoop(app, createGoogleGenerativeAI({ baseURL: app.url })("gemini-3.5-flash")),
});
