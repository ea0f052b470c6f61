/** Where each provider's request body keeps its tools, system prompt and messages. */

import { asList, field, isObject, isPresent, type Json } from "../json.js";
import { camelCased, isCachePoint } from "./canonical.js";

export interface Turn {
  message: Json;
  blocks: Json[];
}

export interface Body {
  tools: Json[];
  system: Json[];
  turns: Turn[];
}

/** A string stands for one block of text. */
export function listed(value: unknown): Json[] {
  if (typeof value === "string") {
    return value ? [{ type: "text", text: value }] : [];
  }
  return asList(value).filter(isObject);
}

export function readBody(request: Json, form: string): Body {
  if (form === "gemini") {
    return readGemini(request);
  }
  if (form === "converse") {
    return readConverse(request);
  }
  const given = request.messages ?? request.input;
  const messages = typeof given === "string" ? [{ role: "user", content: given }] : listed(given);
  const system = listed(request.system || request.instructions);
  return { tools: listed(request.tools), system, turns: messages.map(turnOf) };
}

/** Gateways take a marker on a message for one on its last block. */
function turnOf(message: Json): Turn {
  const blocks = listed(message.content);
  if (message.cache_control && blocks.length > 0) {
    blocks.push({ ...blocks.pop(), cache_control: message.cache_control });
  }
  return { message, blocks };
}

function readGemini(request: Json): Body {
  const body = camelCased(request);
  const tools: Json[] = [];
  for (const group of listed(body.tools)) {
    const { functionDeclarations, ...rest } = camelCased(group);
    const others = Object.entries(rest).filter(([, value]) => isPresent(value));
    tools.push(...listed(functionDeclarations));
    if (others.length > 0) {
      tools.push(Object.fromEntries(others));
    }
  }
  const turns = listed(body.contents).map((message) => ({ message, blocks: listed(message.parts) }));
  return { tools, system: listed(field(body.systemInstruction, "parts")), turns };
}

/** Each `cachePoint` becomes a marker on the block before it, as the other forms have it. */
function readConverse(request: Json): Body {
  let last: Json | undefined;

  function withoutCachePoints(given: unknown): Json[] {
    const blocks: Json[] = [];
    for (const block of listed(given)) {
      if (!isCachePoint(block)) {
        last = { ...block };
        blocks.push(last);
      } else if (last) {
        last.cache_control = { type: "ephemeral", ttl: field(block, "cachePoint", "ttl") };
      }
    }
    return blocks;
  }

  const tools = withoutCachePoints(field(request.toolConfig, "tools"));
  const system = withoutCachePoints(request.system);
  const turns = listed(request.messages).map((message) => ({ message, blocks: withoutCachePoints(message.content) }));
  return { tools, system, turns };
}
