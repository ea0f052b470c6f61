// Generated from the Python client by tests/client/check/javascript_table.py. Do not edit.
// biome-ignore-all format: one row of a table to a line
// biome-ignore-all lint/complexity: the patterns are spelled as in Python

export const MODEL_CACHES = [
  { pattern: "claude-(fable|mythos)|claude-opus-5$|claude-(opus|sonnet|haiku)-5-5", kind: "marked", minimum: 512, minutes: 5, step: 128 },
  { pattern: "claude-(opus-4-[56]|haiku-4-5)", kind: "marked", minimum: 4096, minutes: 5, step: 128 },
  { pattern: "claude-(opus-4-7|3-5-haiku|3-haiku)", kind: "marked", minimum: 2048, minutes: 5, step: 128 },
  { pattern: "claude|nova", kind: "marked", minimum: 1024, minutes: 5, step: 128 },
  { pattern: "gpt-(5[.-][6-9]|[6-9])", kind: "implicit", minimum: 1024, minutes: 30, step: 128 },
  { pattern: "gpt-(5|4\\.1)", kind: "automatic", minimum: 1024, minutes: 30, step: 128 },
  { pattern: "gemini-(3\\.1-pro|3\\.[5-9]|[4-9])", kind: "automatic", minimum: 4096, minutes: 10, step: 4096 },
  { pattern: "gemini-2\\.5", kind: "automatic", minimum: 2048, minutes: 10, step: 2048 },
  { pattern: "gemini", kind: "automatic", minimum: 1024, minutes: 10, step: 1024 },
  { pattern: "deepseek", kind: "automatic", minimum: 1024, minutes: 360, step: 128 },
  { pattern: "gpt|o[134]\\b|grok", kind: "automatic", minimum: 1024, minutes: 10, step: 128 },
] as const;

export const CLAUDE_SETTINGS = [
  { path: "speed", reaches: "system", isPerConversation: false, defaults: ["\"standard\""] },
  { path: "thinking", reaches: "messages", isPerConversation: false, defaults: [] },
  { path: "output_config.effort", reaches: "messages", isPerConversation: false, defaults: [] },
  { path: "tool_choice", reaches: "messages", isPerConversation: true, defaults: ["\"auto\"", "{\"type\":\"auto\"}"] },
  { path: "reasoning", reaches: "messages", isPerConversation: false, defaults: [] },
  { path: "reasoning_effort", reaches: "messages", isPerConversation: false, defaults: [] },
  { path: "additionalModelRequestFields.thinking", reaches: "messages", isPerConversation: false, defaults: [] },
  { path: "additionalModelRequestFields.reasoning_config", reaches: "messages", isPerConversation: false, defaults: [] },
  { path: "additionalModelRequestFields.output_config.effort", reaches: "messages", isPerConversation: false, defaults: [] },
  { path: "toolConfig.toolChoice", reaches: "messages", isPerConversation: true, defaults: ["{\"auto\":{}}"] },
] as const;

export const OPENAI_SETTINGS = [
  { path: "prompt_cache_key", reaches: "tools", isPerConversation: true, defaults: [] },
  { path: "reasoning.effort", reaches: "tools", isPerConversation: false, defaults: [] },
  { path: "reasoning_effort", reaches: "tools", isPerConversation: false, defaults: [] },
  { path: "text.format", reaches: "tools", isPerConversation: false, defaults: ["{\"type\":\"text\"}"] },
  { path: "response_format", reaches: "tools", isPerConversation: false, defaults: ["{\"type\":\"text\"}"] },
  { path: "text.verbosity", reaches: "tools", isPerConversation: false, defaults: ["\"medium\""] },
  { path: "verbosity", reaches: "tools", isPerConversation: false, defaults: ["\"medium\""] },
] as const;

export const FIXES = {
  no_marker: "Put a marker on the last block of the system prompt, and in a conversation on the last message too.",
  under_minimum: "Put all that stays the same first and cache it together, or use a model with a lower minimum.",
  too_many_markers: "Take the markers off earlier turns. One on the system prompt and one at the end will do.",
  ttl_order: "Give the markers one TTL, or put every 1h marker before every 5m one.",
  out_of_reach: "Keep a marker on the block that the earlier request marked, or add one every 15 blocks.",
  prefix_not_marked: "Put a marker on the last block that requests share.",
  model_changed: "Keep a conversation on one model.",
  setting_changed: "Send the same value in every request.",
  tools_changed: "Send the same tools in every request, in one order, and build their schemas in one order.",
  system_changed: "Move what varies to the end of the last message, or after the last marker. Check an app's different prompts apart.",
  history_changed: "Send earlier messages exactly as they were sent, and only add to them. Put context that lasts for one turn after the last marker.",
} as const;

export const UNSTABLE = [
  ["a timestamp", /\d{4}-\d\d-\d\d[T ]\d\d:\d\d|\b\d\d:\d\d:\d\d\b|\b1[6-9]\d{8}(?:\d{3})?\b/],
  ["a UUID", /\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b/i],
] as const;

export const CACHE_KEY = "prompt_cache_key";
export const BEDROCK_ID = /(?:arn:aws[^/]{0,256}\/)?(?:(?<geography>us|eu|au|jp|ca|in|apac|us-gov|global)\.)?(?:anthropic|amazon|meta|mistral|openai|deepseek|cohere|qwen|google|writer|xai|moonshot|moonshotai|nvidia|zai|minimax|ai21)\./;
export const DECORATIONS = /(?:-v\d+|:\w+|[-@]20\d{6}|-20\d\d-\d\d-\d\d|-latest|@default){1,8}$/;
export const NOISE = /\[\w+\]$|^litellm(_proxy)?[/:]/;
export const VERSION_FIRST = /^claude-([4-9](?:-\d)?)-([a-z]+)/;
export const ROUTE = /^[a-z_-]+:|^[a-z]+-(?=claude-)/;
export const BASE64 = /(?:"data":"|"bytes":"|;base64,)([A-Za-z0-9+/]{64,})/;
export const IMAGE = /"type":"(?:input_)?image(?:_url)?"|"image":\{|"mimeType":"image\//;
export const DOCUMENT = /"type":"(?:document|file|input_file)"|"document":\{|"fileData":\{/;
export const PLAIN_DOCUMENT = /"media_type":"text\/plain"|"type":"content"/;
export const WORD = /[^ ,\t\r\n]+/;
export const CLOCK = /\d\d:\d\d(?::\d\d(?:\.\d+)?)?/;
