/** The text that is hashed for a tool, a system block or a message. See docs/fingerprints.md. */

import { isObject, type Json } from "../json.js";

interface Rules {
  defaults: Map<string, string>;
  // The model reads these as JSON, so their keys keep their order, and their nulls.
  data: Set<string>;
  // Markers, and what SDKs add to a reply.
  ignored: Set<string>;
}

const DATA = ["args", "arguments", "input", "input_examples", "input_schema", "json", "output_schema", "parameters"];
const GEMINI_DATA = ["args", "default", "example", "parametersJsonSchema", "response", "responseJsonSchema"];
const IGNORED = [
  ...["cache_control", "prompt_cache_breakpoint", "annotations", "index", "logprobs"],
  ...["parsed", "parsed_arguments", "parsed_output", "provider_specific_fields"],
];
const DEFAULTS = { caller: '{"type":"direct"}', defer_loading: "false", detail: '"auto"', is_error: "false" };
const EMPTY = [undefined, "null", '""', "[]"];
// On the Responses API, these items are the same with or without their `id`.
const WITH_OPTIONAL_ID: unknown[] = ["message", "function_call", "function_call_output"];

function rules(defaults: Record<string, string>, data = DATA, ignored = IGNORED): Rules {
  return { defaults: new Map(Object.entries(defaults)), data: new Set(data), ignored: new Set(ignored) };
}

const OTHER_FORMS = rules(DEFAULTS);
const RULES = new Map([
  ["messages", rules({ ...DEFAULTS, strict: "false", type: '"custom"' })],
  ["chat", rules({ ...DEFAULTS, strict: "false" })],
  ["responses", rules({ ...DEFAULTS, type: '"message"' }, DATA, [...IGNORED, "status"])],
  ["gemini", rules({ args: "{}", role: '"user"', thought: "false" }, GEMINI_DATA)],
  ["converse", rules({ status: '"success"', strict: "false", type: '"tool_use"' })],
]);

export function linesOf(items: unknown[], form: string): string[] {
  const canonical = new Canonical(form, RULES.get(form) ?? OTHER_FORMS);
  return items.map((item) => `${canonical.text(item) ?? "null"}\n`);
}

class Canonical {
  constructor(
    private readonly form: string,
    private readonly rules: Rules,
  ) {}

  /** Undefined for what is never sent. */
  text(value: unknown): string | undefined {
    if (Array.isArray(value)) {
      const items = value.filter((item) => !isCachePoint(item));
      return `[${items.map((item) => this.text(item) ?? "null").join(",")}]`;
    }
    if (ArrayBuffer.isView(value)) {
      return `"${base64(new Uint8Array(value.buffer, value.byteOffset, value.byteLength))}"`;
    }
    if (!isObject(value)) {
      return JSON.stringify(value);
    }
    return typeof value.toJSON === "function" ? this.text(value.toJSON()) : this.#envelope(value);
  }

  #envelope(given: Json): string {
    let value = given;
    if (this.form === "gemini") {
      value = camelCased(given);
    } else if (this.form === "responses" && "id" in given && isWholeWithoutId(given)) {
      value = { ...given, id: undefined };
    }
    const members: string[] = [];
    for (const key of Object.keys(value).sort()) {
      if (this.rules.ignored.has(key)) {
        continue;
      }
      const text = this.#member(key, value[key]);
      if (!EMPTY.includes(text) && text !== this.rules.defaults.get(key)) {
        members.push(`${JSON.stringify(key)}:${text}`);
      }
    }
    return `{${members.join(",")}}`;
  }

  #member(key: string, value: unknown): string | undefined {
    if (this.rules.data.has(key)) {
      return JSON.stringify(value);
    }
    if (typeof value === "string") {
      return this.#stringMember(key, value);
    }
    if (key === "properties" && isObject(value)) {
      const sent = Object.entries(value).filter(([, schema]) => schema !== undefined);
      return `{${sent.map(([name, schema]) => `${JSON.stringify(name)}:${this.text(schema) ?? "null"}`).join(",")}}`;
    }
    return this.text(value);
  }

  #stringMember(key: string, value: string): string {
    if ((key === "content" || key === "output") && value) {
      return `[{"text":${JSON.stringify(value)},"type":"text"}]`;
    }
    if (this.form !== "gemini") {
      const isText = key === "type" && (value === "input_text" || value === "output_text");
      return JSON.stringify(isText ? "text" : value);
    }
    if (key === "data" || key === "thoughtSignature") {
      return JSON.stringify(value.replaceAll("-", "+").replaceAll("_", "/"));
    }
    return JSON.stringify(key === "type" ? value.toUpperCase() : value);
  }
}

/** Converse's marker is a block of its own. */
export function isCachePoint(block: unknown): boolean {
  return isObject(block) && block.cachePoint !== undefined;
}

/** An `id` with no type and no role is a reference to an item. */
function isWholeWithoutId(item: Json): boolean {
  return item.type ? WITH_OPTIONAL_ID.includes(item.type) : Boolean(item.role);
}

export function camelCase(key: string): string {
  return key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}

/** Gemini takes both spellings of a field. */
export function camelCased(value: Json): Json {
  const sent = Object.entries(value).filter(([, member]) => member !== undefined);
  return Object.fromEntries(sent.map(([key, member]) => [camelCase(key), member]));
}

function base64(bytes: Uint8Array): string {
  let binary = "";
  for (const byte of bytes) {
    binary += String.fromCharCode(byte);
  }
  return btoa(binary);
}
