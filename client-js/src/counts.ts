/** Cuts a response down to its ids and usage. Only fields that are named here are ever sent. */

import { asList, field, isObject, isPresent, type Json } from "./json.js";

const USAGE = ["usage", "usageMetadata", "usage_metadata"];
const WHOLE = [...USAGE, "diagnostics", "prompt_cache_diagnostics", "prompt_cache_options", "serviceTier"];
const IDS = ["id", "responseId", "response_id"];
const MODELS = ["model", "modelId", "modelVersion", "model_version", "model_name"];
// These tell the server that the counts are the provider's own.
const KINDS = ["type", "object", "role", "stopReason"];
const NAMES = [...IDS, ...MODELS, ...KINDS, "service_tier", "provider", "model_provider"];
const TIMES = ["created", "created_at"];
const WRAPPERS = ["message", "response", "interaction", "metadata", "response_metadata", "x_groq", "result", "body"];

// A bare usage block may stand among an app's other fields. These name its numbers, and its few words.
const NUMBERS = /token|cache|cost|search|server_(side_)?tool|^iterations$|^is_byok$|^num_sources|^raw$/i;
const WORDS = [
  ...["service_tier", "serviceTier", "speed", "inference_geo", "traffic_type", "trafficType"],
  ...["search_context_size", "server_side_tools_used"],
];
const INNER_WORDS = [...WORDS, "type", "model", "modality", "ttl"];
const PROVIDER_COUNTS = ["usage", "usageMetadata", "cacheCreationInputTokens", "serviceTier"];

/** A copy, so that the app may change the response. */
export function countsOf(response: unknown, depth = 3): Json {
  const kept: Json = {};
  if (!isObject(response)) {
    return kept;
  }
  for (const name of WHOLE) {
    if (isPresent(response[name])) {
      kept[name] = JSON.parse(JSON.stringify(response[name]));
    }
  }
  if (isObject(response.providerMetadata)) {
    kept.providerMetadata = providerCounts(response.providerMetadata);
  }
  copyOfType(response, NAMES, "string", kept);
  copyOfType(response, TIMES, "number", kept);
  for (const name of depth > 0 ? WRAPPERS : []) {
    const inner = countsOf(response[name], depth - 1);
    if (Object.keys(inner).length > 0) {
      kept[name] = inner;
    }
  }
  const searches = asList(response.output).filter((item) => field(item, "type") === "web_search_call");
  if (searches.length > 0) {
    kept.output = searches.map(() => ({ type: "web_search_call" }));
  }
  return kept;
}

function copyOfType(source: Json, names: string[], type: "string" | "number", target: Json): void {
  for (const name of names) {
    if (typeof source[name] === type) {
      target[name] = source[name];
    }
  }
}

export function hasUsage(counts: unknown): boolean {
  if (!isObject(counts)) {
    return false;
  }
  return USAGE.some((name) => isPresent(counts[name])) || WRAPPERS.some((name) => hasUsage(counts[name]));
}

export function hasTime(counts: unknown): boolean {
  return TIMES.some((name) => field(counts, name));
}

/** For a whole response, a stream's events, or a bare usage block. */
export function responseCounts(response: unknown): Json | Json[] {
  if (Array.isArray(response)) {
    return response.map((event) => countsOf(event)).filter(hasUsage);
  }
  const counts = countsOf(response);
  if (!hasUsage(counts) && isObject(response)) {
    const named = Object.entries(response).filter(([name]) => WORDS.includes(name) || NUMBERS.test(name));
    counts.usage = withoutText(Object.fromEntries(named));
  }
  return counts;
}

/** A list of plain numbers counts as text, since it could be a prompt's token ids. */
export function withoutText(value: unknown): unknown {
  if (typeof value === "number" || typeof value === "boolean") {
    return value;
  }
  if (Array.isArray(value)) {
    const objects = value.filter(isObject).map(withoutText);
    return objects.length > 0 ? objects : undefined;
  }
  if (!isObject(value) || ArrayBuffer.isView(value)) {
    return undefined;
  }
  const kept: Json = {};
  for (const [name, inner] of Object.entries(value)) {
    kept[name] = INNER_WORDS.includes(name) && typeof inner === "string" ? inner : withoutText(inner);
  }
  return kept;
}

/** The AI SDK's `providerMetadata` has counts that its `usage` lacks. It can also have log probabilities and text. */
export function providerCounts(metadata: unknown): Json | undefined {
  if (!isObject(metadata)) {
    return undefined;
  }
  const kept: Json = {};
  for (const [provider, details] of Object.entries(metadata)) {
    kept[provider] = withoutText(Object.fromEntries(PROVIDER_COUNTS.map((name) => [name, field(details, name)])));
  }
  return kept;
}

export function isBatchResult(response: unknown): boolean {
  const envelope = field(response, "result", "message") ?? field(response, "response", "body");
  return isPresent(envelope) && isPresent(field(response, "custom_id"));
}

/** Anthropic's stream opens with an output count of about 1, and gives the real one only at its end. */
export function hasPlaceholderOutput(response: unknown): boolean {
  if (Array.isArray(response)) {
    const kinds = response.map((event) => field(event, "type"));
    return kinds.includes("message_start") && !kinds.includes("message_delta");
  }
  // A snapshot of such a stream.
  return field(response, "type") === "message" && field(response, "stop_reason") === null;
}
