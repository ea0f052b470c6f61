/** What the AI SDK shows of one step: the provider's own request and response where it can, and else its own. */

import type { Call } from "../calls.js";
import { providerCounts, withoutText } from "../counts.js";
import { harmless } from "../faults.js";
import { listed } from "../fingerprints/forms.js";
import { asList, asText, field, isObject, isPresent, type Json } from "../json.js";
import { sellerOf } from "../sellers.js";

export interface Model {
  readonly provider: string;
  readonly modelId: string;
}

const OWN_FORM = "ai-sdk";
// The server would take these for the makers of their models.
const NAMED_PROVIDERS = ["openrouter", "groq", "cerebras", "fireworks", "perplexity", "deepseek", "xai", "mistral"];
const PROVIDERS_EVENT = /^(message(_start|_delta|_stop)?$|response\.)/;
const PROVIDERS_OBJECT = /^(chat\.completion(\.chunk)?|response)$/;

export function callOf(model: Model, params: object, request: unknown): Call {
  const baseUrl = field(model, "config", "baseURL");
  const implied = sellerOf({ name: model.provider, url: field(request, "url") ?? baseUrl, model: model.modelId });
  const [name] = model.provider.split(".");
  implied.provider ??= NAMED_PROVIDERS.find((known) => known === name);
  // Version 5 drops the TTL from Bedrock's markers, and does not show the body that would say so.
  if (name === "amazon-bedrock" && field(model, "specificationVersion") === "v2") {
    implied.ttl = "5m";
  }
  const read = harmless("read a prompt", () => {
    return providersRequest(model, field(request, "body")) ?? { body: ownRequest(params), form: OWN_FORM };
  });
  return { request: read, implied };
}

function providersRequest(model: Model, given: unknown): Call["request"] {
  const body: unknown = typeof given === "string" ? JSON.parse(given) : given;
  if (!isObject(body)) {
    return undefined;
  }
  const form = formOf(model, body);
  return form ? { body, form } : undefined;
}

function formOf({ provider }: Model, body: Json): string | undefined {
  if (body.contents) {
    return "gemini";
  }
  if (!body.messages) {
    return provider.endsWith("responses") && body.input ? "responses" : undefined;
  }
  if (/anthropic|messages$/.test(provider) && !provider.endsWith("chat")) {
    return "messages";
  }
  return provider === "amazon-bedrock" ? "converse" : "chat";
}

/** The SDK's prompt in the shape of a provider's body, for a model that does not show what it sent. */
function ownRequest(params: object): Json {
  const messages = listed(field(params, "prompt")).map((message) => {
    return { ...withMarker(message), content: listed(message.content).map(withMarker) };
  });
  const { cache_control } = withMarker({ providerOptions: field(params, "providerOptions") });
  const ttl = field(params, "providerOptions", "openai", "promptCacheOptions", "ttl");
  const tools = listed(field(params, "tools")).map(withMarker);
  return { tools, messages, cache_control, prompt_cache_options: { ttl } };
}

/** A marker stands among the `providerOptions`, and is no part of what is cached. */
function withMarker({ providerOptions, inputSchema, ...item }: Json): Json {
  const options = Object.values(isObject(providerOptions) ? providerOptions : {});
  const markers = options.flatMap((ofOne) =>
    ["cacheControl", "cache_control", "cachePoint"].map((n) => field(ofOne, n)),
  );
  return { ...item, input_schema: inputSchema, cache_control: markers.find(isObject) };
}

/** Others' events would only be thrown away, and a gateway would send each of them twice. */
export function showsRawChunks({ provider }: Model): boolean {
  return /anthropic|openai|azure|google|vertex|openrouter|\.(chat|responses)$/.test(provider);
}

/** Whether a response or an event is in a format that the server reads. */
export function isProvidersOwn(raw: unknown): boolean {
  if (!isObject(raw)) {
    return false;
  }
  const isGemini = isPresent(raw.usageMetadata) || isPresent(raw.candidates);
  return isGemini || PROVIDERS_EVENT.test(String(raw.type)) || PROVIDERS_OBJECT.test(String(raw.object));
}

/** The calls in what `generateText` returns, or in one step. Undefined for anything else. */
export function stepsOf(result: unknown): Json[] | undefined {
  if (!field(result, "response", "modelId")) {
    return undefined;
  }
  return asList(field(result, "steps") ?? [result]).map((step) => {
    const response = field(step, "response");
    const time = field(response, "timestamp");
    return { ...sdkCounts(step, response), created: time instanceof Date ? time.getTime() / 1000 : undefined };
  });
}

/** From a result, or from a stream's last part. It has no usage if the provider gave no counts. */
export function sdkCounts(result: unknown, response: unknown, model?: Model): Json {
  const usage = publicUsage(field(result, "usage"));
  const requestId = field(response, "headers", "x-amzn-requestid");
  return {
    id: asText(field(response, "id")) ?? asText(requestId),
    model: asText(field(response, "modelId")) ?? model?.modelId,
    usage: Number.isFinite(field(usage, "inputTokens")) ? withoutText(usage) : undefined,
    providerMetadata: providerCounts(field(result, "providerMetadata")),
  };
}

/** From version 6, a model gives its counts in another shape than the one that apps see and the server reads. */
function publicUsage(usage: unknown): unknown {
  const input = field(usage, "inputTokens");
  if (!isObject(input)) {
    return usage;
  }
  return {
    inputTokens: input.total,
    inputTokenDetails: { cacheReadTokens: input.cacheRead, cacheWriteTokens: input.cacheWrite },
    outputTokens: field(usage, "outputTokens", "total"),
    outputTokenDetails: { reasoningTokens: field(usage, "outputTokens", "reasoning") },
    raw: field(usage, "raw"),
  };
}
