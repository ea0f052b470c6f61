import { isObject, type Json } from "./json.js";

/** A record's fields, under the names that the server reads. See docs/sending.md. */
export interface Fields {
  app?: string | undefined;
  conversation?: string | undefined;
  agent?: string | undefined;
  user?: string | number | bigint | undefined;
  coding_agent?: string | undefined;
  release?: string | undefined;
  tags?: Record<string, string | number | bigint | boolean | undefined> | undefined;
  model?: string | undefined;
  provider?: string | undefined;
  upstream_provider?: string | undefined;
  region?: string | undefined;
  service_tier?: string | undefined;
  ttl?: string | undefined;
  id?: string | undefined;
  request_id?: string | undefined;
  /** When the request started: a date, ISO 8601, or Unix seconds or milliseconds. */
  timestamp?: Date | string | number | undefined;
  duration_ms?: number | undefined;
  first_token_ms?: number | undefined;
  diagnostics?: unknown;
  kind?: "warmup" | "keep_warm" | undefined;
  unfinished?: boolean | undefined;
  compacted?: boolean | undefined;
}

/** The inner fields win, unless they are undefined. Tags are joined, and copied so that the app may change its own. */
export function merged(outer: Fields, inner: Fields): Fields {
  const fields: Json = { ...outer };
  for (const [name, value] of Object.entries(inner)) {
    if (value !== undefined) {
      fields[name] = sendable(value);
    }
  }
  if (isObject(inner.tags)) {
    const tags = Object.entries({ ...outer.tags, ...inner.tags });
    fields.tags = Object.fromEntries(tags.map(([name, value]) => [name, sendable(value)]));
  }
  return fields;
}

/** Null takes a field or a tag away. A database's id may be a BigInt, which JSON lacks. */
function sendable(value: unknown): unknown {
  return typeof value === "bigint" ? String(value) : (value ?? undefined);
}
