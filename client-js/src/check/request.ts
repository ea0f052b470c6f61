/** A request as the cache sees it. */

import { listed } from "../fingerprints/forms.js";
import { Prompt } from "../fingerprints/prompt.js";
import { asList, field, isObject, type Json } from "../json.js";
import { type Block, BlockReader, canonicalText, ttlsOf } from "./blocks.js";
import { Ids } from "./ids.js";
import { type Model, modelOf, type Setting } from "./models.js";
import { CACHE_KEY } from "./tables.js";

export const MOST_MARKERS = 4;
const CHAT_ROLES: unknown[] = ["developer", "tool", "function"];

export interface Request {
  number: number;
  form: string;
  model: Model;
  /** The canonical JSON of each setting that is given. */
  settings: Map<Setting, string>;
  /** Requests share a cache only within this. */
  scope: string;
  blocks: Block[];
  /** The id of each block's content. */
  contents: number[];
  /** At index n, the tokens of the first n blocks. */
  sizes: number[];
  /** The lengths, in blocks, of the prefixes that it asks to have cached, and the longest of them. */
  marks: number[];
  cachedEnd: number;
  messagesStart: number;
  topTtl: string | undefined;
  /** The provider holds a part of the prompt. */
  isHeld: boolean;
  heldConversation: string | undefined;
  isWarmUp: boolean;
}

/** The item at an index that is known to be in range. */
export function at<Item>(items: readonly Item[], index: number): Item {
  return items.at(index) as Item;
}

export class RequestReader {
  readonly #ids = new Ids();
  readonly #contents = new WeakMap<Block, number>();
  readonly #blockReaders = new Map<string, BlockReader>();

  constructor(private readonly defaultModel: string | undefined) {}

  read(number: number, given: unknown): Request {
    if (!isObject(given)) {
      throw notARequest(number, "it is not an object");
    }
    // Python's SDKs add `extra_body` to the body.
    const body = isObject(given.extra_body) ? { ...given, ...given.extra_body } : given;
    const form = formOf(body);
    const { previousResponse, heldConversation } = new Prompt(body, form);
    const isContinued = Boolean(previousResponse ?? heldConversation);
    const isHeld = isContinued || isObject(body.prompt) || Boolean(body.cachedContent || body.cached_content);
    refuseOtherShapes(number, body, isHeld);

    const reader = this.#blockReaders.get(form) ?? new BlockReader(form);
    this.#blockReaders.set(form, reader);
    const blocks = reader.read(body, isContinued);
    const [topTtl] = ttlsOf(body);
    const model = modelOf(body, Boolean(topTtl) || blocks.some((block) => block.ttls.length > 0), this.defaultModel);
    const marks = marksOf(body, model, blocks, topTtl);
    const settings = settingsOf(body, model, form);
    const cacheKey = [...settings].find(([setting]) => setting.path === CACHE_KEY)?.[1];
    const sizes = [0];
    for (const block of blocks) {
      sizes.push(at(sizes, -1) + block.tokens);
    }
    return {
      ...{ number, form, model, settings, blocks, sizes, marks, topTtl, isHeld, heldConversation },
      scope: `${model.name} ${cacheKey}`,
      contents: blocks.map((block) => this.#contentOf(block)),
      cachedEnd: marks.at(-1) ?? 0,
      messagesStart: blocks.filter((block) => block.part !== "messages").length,
      isWarmUp: body.max_tokens === 0,
    };
  }

  #contentOf(block: Block): number {
    const id = this.#contents.get(block) ?? this.#ids.of(`${block.part} ${block.role} ${block.text}`);
    this.#contents.set(block, id);
    return id;
  }
}

function notARequest(number: number, reason: string): Error {
  return new TypeError(`Item ${number} is not a request body: ${reason}`);
}

function refuseOtherShapes(number: number, body: Json, isHeld: boolean): void {
  const messages = body.messages ?? body.input ?? body.contents;
  if (typeof body.messages === "string") {
    throw notARequest(number, "its messages are not a list");
  }
  const contents = asList(messages).map((message) => field(message, "content") ?? field(message, "parts"));
  // These would be read as empty, and a change in them would pass.
  if ([body.tools, body.system, ...contents].some(isLoneValue)) {
    throw notARequest(number, "its tools, its system prompt or a message's content is not a list");
  }
  const blocks = contents.flatMap((content) => asList(content));
  if (![...asList(body.tools), ...asList(body.system), ...asList(messages), ...blocks].every(isObject)) {
    throw notARequest(number, "a tool, a message or a block is not an object");
  }
  if (listed(messages).length === 0 && !isHeld) {
    throw notARequest(number, "it has no messages, input or contents");
  }
}

function isLoneValue(value: unknown): boolean {
  return isObject(value) || typeof value === "number" || typeof value === "boolean";
}

/** A guess at the API that the body is for. */
function formOf(body: Json): string {
  if (body.contents !== undefined) {
    return "gemini";
  }
  if (body.messages === undefined) {
    return "modelId" in body ? "converse" : "responses";
  }
  const messages = listed(body.messages);
  const isUntyped = listed(messages[0]?.content).some((block) => !("type" in block));
  const has = (...keys: string[]) => keys.some((key) => key in body);
  if (has("modelId", "toolConfig", "inferenceConfig") || (isUntyped && !has("model", "tools"))) {
    return "converse";
  }
  if (listed(body.system).length > 0) {
    return "messages";
  }
  const hasChatTurns = messages[0]?.role === "system" || messages.some(({ role }) => CHAT_ROLES.includes(role));
  if (hasChatTurns || listed(body.tools).some((tool) => "function" in tool)) {
    return "chat";
  }
  return String(body.model).includes("claude") || "anthropic_version" in body ? "messages" : "chat";
}

function settingsOf(body: Json, model: Model, form: string): Map<Setting, string> {
  const settings = new Map<Setting, string>();
  for (const setting of model.settings) {
    const text = canonicalText(field(body, ...setting.path.split(".")), form);
    if (text !== "null" && !setting.defaults.includes(text)) {
      settings.set(setting, text);
    }
  }
  return settings;
}

function marksOf(body: Json, model: Model, blocks: Block[], topTtl: string | undefined): number[] {
  if (model.cache.kind === "automatic") {
    return [blocks.length];
  }
  const ends = blocks.map((_, index) => index + 1);
  if (model.cache.kind === "implicit") {
    const implicitEnd = field(body, "prompt_cache_options", "mode") === "explicit" ? 0 : blocks.length;
    // OpenAI takes any number of breakpoints, and writes the last ones.
    return ends.filter((end) => at(blocks, end - 1).hasBreakpoint || end === implicitEnd).slice(-MOST_MARKERS);
  }
  const topEnd = topTtl ? lastMarkable(blocks) : 0;
  return ends.filter((end) => at(blocks, end - 1).ttls.length > 0 || end === topEnd);
}

/** Where a marker on the request itself lands, as a length in blocks. */
export function lastMarkable(blocks: Block[]): number {
  return blocks.findLastIndex((block) => block.kind !== "thinking" && block.text !== "") + 1;
}
