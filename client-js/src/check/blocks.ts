/** Cuts a request body into the blocks that a provider caches, in their order. */

import { linesOf } from "../fingerprints/canonical.js";
import { listed, readBody, type Turn } from "../fingerprints/forms.js";
import { markerOf, Prompt } from "../fingerprints/prompt.js";
import { toolName } from "../fingerprints/snapshot.js";
import { asText, isObject, type Json } from "../json.js";
import { Ids } from "./ids.js";
import { jsonTokens, textTokens } from "./tokens.js";

export const PARTS = ["tools", "system", "messages"] as const;
export type Part = (typeof PARTS)[number];

const USUAL_KEYS = { tools: "tools", system: "system", messages: "messages", content: "content" };
const KEYS: Record<string, Partial<typeof USUAL_KEYS>> = {
  responses: { system: "instructions", messages: "input" },
  gemini: { system: "systemInstruction.parts", messages: "contents", content: "parts" },
  converse: { tools: "toolConfig.tools" },
};

export interface Block {
  place: string;
  part: Part;
  /** Its words, and the canonical JSON of whatever else it has. */
  text: string;
  tokens: number;
  role?: string;
  isReply?: boolean;
  /** The TTL of each of Anthropic's markers on it. */
  ttls: string[];
  hasBreakpoint?: boolean;
  kind?: "tool_use" | "tool_result" | "thinking";
  /** It carries on the tool result that the block before it began. */
  isInner?: boolean;
  toolName?: string;
}

export function ttlsOf(...holders: unknown[]): string[] {
  const markers = holders.filter(isObject).map(markerOf).filter(isObject);
  return markers.map((marker) => asText(marker.ttl) ?? "5m");
}

export function canonicalText(value: unknown, form: string): string {
  return linesOf([value], form).join("").trimEnd();
}

/** Reads each message once, since every request repeats the ones before it. */
export class BlockReader {
  readonly #keys: typeof USUAL_KEYS;
  readonly #ids = new Ids();
  readonly #known = new Map<number, Block[]>();

  constructor(private readonly form: string) {
    this.#keys = { ...USUAL_KEYS, ...KEYS[form] };
  }

  read(request: Json, isContinued: boolean): Block[] {
    const { tools, system, turns } = readBody(request, this.form);
    const blocks: Block[] = [];
    for (const [index, tool] of tools.entries()) {
      if (this.form !== "messages" || tool.defer_loading !== true) {
        const [place, text] = [`${this.#keys.tools}[${index}]`, this.#jsonWithout(tool)];
        const ttls = ttlsOf(tool, tool.function);
        blocks.push({ place, part: "tools", text, tokens: textTokens(text), ttls, toolName: toolName(tool) });
      }
    }
    for (const [index, block] of system.entries()) {
      blocks.push(...this.#readBlock(`${this.#keys.system}[${index}]`, "system", block, ""));
    }
    let part: Part = isContinued ? "messages" : "system";
    for (const [index, turn] of turns.entries()) {
      if (turn.message.role !== "system" && turn.message.role !== "developer") {
        part = "messages";
      }
      const place = `${this.#keys.messages}[${index}]`;
      // In Converse, a marker on the last block can stand in the next message.
      const key = this.#ids.of(`${place} ${part} ${JSON.stringify(this.form === "converse" ? turn : turn.message)}`);
      const read = this.#known.get(key) ?? this.#readMessage(place, part, turn);
      this.#known.set(key, read);
      blocks.push(...read);
    }
    return blocks;
  }

  #readMessage(place: string, part: Part, { message, blocks: given }: Turn): Block[] {
    const hasOutput = given.length === 0 && (typeof message.output === "string" || Array.isArray(message.output));
    const contentKey = hasOutput ? "output" : this.#keys.content;
    // What the message has beside its content, such as tool calls, goes with its first block.
    const heading = this.#jsonWithout(message, "role", contentKey);
    const blocks: Block[] = [];
    for (const [index, block] of (hasOutput ? listed(message.output) : given).entries()) {
      blocks.push(...this.#readBlock(`${place}.${contentKey}[${index}]`, part, block, index ? "" : heading));
    }
    if (blocks.length === 0) {
      blocks.push({ place, part, text: heading, tokens: jsonTokens(heading), ttls: ttlsOf(message) });
    }
    const role = asText(message.role) ?? "user";
    const isReply = new Prompt({ messages: [message] }, "chat").replyStarts().length > 0;
    return blocks.map((block) => ({ ...block, role, isReply, kind: role === "tool" ? "tool_result" : block.kind }));
  }

  #readBlock(place: string, part: Part, block: Json, heading: string): Block[] {
    if (block.type === "tool_result" && listed(block.content).length > 0) {
      return this.#readToolResult(place, part, block, heading);
    }
    let text: string;
    let tokens: number;
    if (typeof block.text === "string") {
      text = heading + block.text + this.#jsonWithout(block, "text", "type");
      tokens = textTokens(text);
    } else {
      const ownText = this.#jsonWithout(block);
      text = heading + ownText;
      tokens = textTokens(heading) + jsonTokens(ownText);
    }
    if (block.type === "thinking" || block.type === "redacted_thinking") {
      return [{ place, part, text, tokens, ttls: [], kind: "thinking" }];
    }
    const hasBreakpoint = isObject(block.prompt_cache_breakpoint);
    const kind = block.type === "tool_use" || block.type === "tool_result" ? block.type : undefined;
    return [{ place, part, text, tokens, ttls: ttlsOf(block), hasBreakpoint, kind }];
  }

  /** As the blocks inside it, since each of those can have a marker. */
  #readToolResult(place: string, part: Part, result: Json, heading: string): Block[] {
    const fullHeading = heading + this.#jsonWithout(result, "content");
    const inside = listed(result.content);
    const blocks: Block[] = [];
    for (const [index, block] of inside.entries()) {
      const innerPlace = inside.length > 1 ? `${place}.content[${index}]` : place;
      for (const inner of this.#readBlock(innerPlace, part, block, index ? "" : fullHeading)) {
        blocks.push({ ...inner, kind: "tool_result", isInner: index > 0 });
      }
    }
    blocks.at(-1)?.ttls.push(...ttlsOf(result));
    return blocks;
  }

  #jsonWithout(value: Json, ...keys: string[]): string {
    const kept = Object.entries(value).filter(([key]) => !keys.includes(key));
    const text = canonicalText(Object.fromEntries(kept), this.form);
    return text === "{}" ? "" : text;
  }
}
