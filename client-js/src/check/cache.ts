/** A model of the provider's cache, in which nothing expires. */

import { PARTS, type Part } from "./blocks.js";
import { Ids } from "./ids.js";
import { at, type Request } from "./request.js";
import { sharedLength } from "./texts.js";
import { textTokens } from "./tokens.js";

export const LOOK_BACK = 20;

/** What a request got from the cache. Each end is a length in blocks. */
export interface Use {
  read: number;
  write: number;
  readEnd: number;
  /** Of the longest entry that it matches, in reach or not. */
  entryEnd: number;
  /** Of the longest prefix that an earlier request had before a marker, and the last such request. */
  sharedEnd: number;
  nearest?: Request;
}

export class Cache {
  readonly #ids = new Ids();
  readonly #entries = new Set<number>();
  readonly #lastWith = new Map<number, Request>();

  send(request: Request): Use {
    const { model, sizes } = request;
    const prefixes = this.#prefixesOf(request);
    const sharedEnd = longestIn(this.#lastWith, prefixes);
    const nearest = this.#lastWith.get(at(prefixes, sharedEnd));
    for (const prefix of prefixes) {
      this.#lastWith.set(prefix, request);
    }
    if (model.cache.kind === "automatic") {
      const read = automaticRead(request, sharedEnd, nearest);
      const readEnd = read ? sharedEnd : 0;
      return { read, write: 0, readEnd, entryEnd: readEnd, sharedEnd, nearest };
    }

    const marks = request.marks.filter((end) => model.canCache(at(sizes, end)));
    const entryEnd = longestIn(this.#entries, prefixes);
    const readEnd = this.#longestInReach(request, prefixes, entryEnd);
    for (const end of marks) {
      this.#entries.add(at(prefixes, end));
    }
    const read = at(sizes, readEnd);
    const write = marks.length > 0 ? at(sizes, at(marks, -1)) - read : 0;
    return { read, write, readEnd, entryEnd, sharedEnd, nearest };
  }

  /** At index n, the id of the first n blocks under the settings that reach them. */
  #prefixesOf(request: Request): number[] {
    const reaching = new Map<Part, number>();
    for (const [index, part] of PARTS.entries()) {
      const earlierParts: string[] = PARTS.slice(0, index + 1);
      const values = [...request.settings].filter(([setting]) => earlierParts.includes(setting.reaches));
      reaching.set(part, this.#ids.of(JSON.stringify(values)));
    }
    const prefixes = [this.#ids.of(`model ${request.model.name} ${reaching.get("tools")}`)];
    for (const [index, block] of request.blocks.slice(0, request.cachedEnd).entries()) {
      prefixes.push(this.#ids.of(`${prefixes.at(-1)} ${reaching.get(block.part)} ${request.contents[index]}`));
    }
    return prefixes;
  }

  #longestInReach(request: Request, prefixes: number[], entryEnd: number): number {
    if (request.model.cache.kind !== "marked") {
      return entryEnd;
    }
    for (let end = entryEnd; end > 0; end -= 1) {
      if (this.#entries.has(at(prefixes, end)) && distance(request, end, nextMark(request, end)) < LOOK_BACK) {
        return end;
      }
    }
    return 0;
  }
}

function longestIn(known: { has(prefix: number): boolean }, prefixes: number[]): number {
  const end = prefixes.findLastIndex((prefix) => known.has(prefix));
  return Math.max(end, 0);
}

export function nextMark(request: Request, end: number): number {
  return Math.min(...request.marks.filter((mark) => mark >= end));
}

/** In the positions that a marker looks back over. On Claude's own API, a run of tool calls or results is one. */
export function distance(request: Request, end: number, mark: number): number {
  let positions = 0;
  for (let index = end; index < mark; index += 1) {
    const { kind, isInner } = at(request.blocks, index);
    const isInARun = (kind === "tool_use" || kind === "tool_result") && kind === at(request.blocks, index - 1).kind;
    if (!isInner && (request.model.isOnACloud || !isInARun)) {
      positions += 1;
    }
  }
  return positions;
}

/** An automatic cache also reads the start of the first block that differs. */
function automaticRead(request: Request, sharedEnd: number, nearest: Request | undefined): number {
  let tokens = at(request.sizes, sharedEnd);
  const [block, old] = [request.blocks[sharedEnd], nearest?.blocks[sharedEnd]];
  if (block && old) {
    tokens += Math.min(textTokens(block.text.slice(0, sharedLength(block.text, old.text))), block.tokens);
  }
  if (!request.model.canCache(tokens)) {
    return 0;
  }
  return tokens - (tokens % request.model.cache.step) || tokens;
}
