/** Which rules of caching apply to a request. */

import { asText, type Json } from "../json.js";
import {
  BEDROCK_ID,
  CLAUDE_SETTINGS,
  DECORATIONS,
  MODEL_CACHES,
  NOISE,
  OPENAI_SETTINGS,
  ROUTE,
  VERSION_FIRST,
} from "./tables.js";

const LONGEST_NAME = 256;
// Token counts are estimates, so a prefix this near the minimum is taken to reach it.
const MARGIN = 0.2;
const LOWEST_MINIMUM = Math.min(...MODEL_CACHES.map((cache) => cache.minimum));

export interface Setting {
  path: string;
  reaches: string;
  isPerConversation: boolean;
  defaults: readonly string[];
}

interface ModelCache {
  kind: "marked" | "implicit" | "automatic";
  minimum: number;
  step: number;
}

export class Model {
  constructor(
    readonly name: string,
    readonly cache: ModelCache,
    readonly isKnown: boolean,
    /** Bedrock and Vertex count each tool call and result in a marker's look-back. */
    readonly isOnACloud: boolean,
  ) {}

  get settings(): readonly Setting[] {
    return this.cache.kind === "marked" ? CLAUDE_SETTINGS : OPENAI_SETTINGS;
  }

  canCache(tokens: number): boolean {
    return tokens >= this.cache.minimum * (1 - MARGIN);
  }

  isNearMinimum(tokens: number): boolean {
    return this.canCache(tokens) && tokens < this.cache.minimum * (1 + MARGIN);
  }
}

/** `fallback` stands in for a name that is missing or unknown. */
export function modelOf(body: Json, hasMarkers: boolean, fallback: string | undefined): Model {
  const name = tidied(body.model || body.modelId);
  const isForACloud = "anthropic_version" in body || "modelId" in body;
  const isOnACloud = isForACloud || BEDROCK_ID.test(name) || name.includes("@");
  for (const candidate of [name, tidied(fallback)]) {
    const knownName = family(candidate);
    const cache = MODEL_CACHES.find(({ pattern }) => new RegExp(`^(?:${pattern})`).test(knownName));
    if (cache) {
      return new Model(knownName, cache, true, isOnACloud);
    }
  }
  const kind = hasMarkers || isForACloud || body.system ? "marked" : "automatic";
  return new Model(name, { kind, minimum: LOWEST_MINIMUM, step: 128 }, false, isOnACloud);
}

function tidied(name: unknown): string {
  return (asText(name) ?? "").trim().toLowerCase().slice(0, LONGEST_NAME);
}

/** One spelling for a model's alias, its dated snapshot and its resellers' names for it. */
function family(stated: string): string {
  const path = stated.replace(new RegExp(NOISE, "g"), "");
  const routed = path.slice(path.lastIndexOf("/") + 1);
  let name = routed.replace(ROUTE, "").replace(BEDROCK_ID, "").replace(DECORATIONS, "");
  if (name.startsWith("claude")) {
    name = name.replaceAll(".", "-").replace(VERSION_FIRST, "claude-$2-$1");
  }
  return name.replace(/-0$/, "");
}
