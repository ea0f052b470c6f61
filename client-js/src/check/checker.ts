/** Sends each request to a model of the cache, and says why one would miss. */

import { Cache, type Use } from "./cache.js";
import { changedSettings, changesInConversation, changesToSharedPrefix } from "./changes.js";
import { Conversations, type Turn } from "./conversations.js";
import { noMarker, outOfReach, prefixNotMarked, refusals, underMinimum } from "./markers.js";
import type { Setting } from "./models.js";
import { Notes } from "./notes.js";
import { type CheckReport, describeFindings, type Finding, type RequestUsage } from "./report.js";
import { at, type Request, RequestReader } from "./request.js";

const NO_USE: Use = { read: 0, write: 0, readEnd: 0, entryEnd: 0, sharedEnd: 0 };

export interface CheckOptions {
  /** Stands in for a model's name that is missing or unknown. */
  model?: string;
}

/** Takes one app's request bodies in the order sent. */
export function checkRequests(requests: Iterable<object>, { model }: CheckOptions = {}): CheckReport {
  const [reader, checker] = [new RequestReader(model), new Checker()];
  let number = 0;
  for (const body of requests) {
    number += 1;
    checker.add(reader.read(number, body));
  }
  if (number === 0) {
    throw new TypeError("There are no requests to check");
  }
  return checker.report();
}

/** For your tests. Throws with the request, the place and the fix of each fault. */
export function assertCaches(requests: Iterable<object>, options: CheckOptions = {}): CheckReport {
  const report = checkRequests(requests, options);
  if (report.findings.length > 0) {
    const notes = report.notes.map((note) => `Note: ${note}`);
    throw new Error(["These requests would miss the cache.", describeFindings(report.findings), ...notes].join("\n"));
  }
  return report;
}

class Checker {
  readonly #cache = new Cache();
  readonly #conversations = new Conversations();
  readonly #notes = new Notes();
  readonly #usage: RequestUsage[] = [];
  readonly #findings: Finding[] = [];
  /** The last request under each key that one is looked up by. */
  readonly #last = new Map<string, Request>();
  /** A short prompt is no fault in a conversation that grows. Each of these stands unless its proof turns up. */
  readonly #doubts: { proof: string; finding: Finding }[] = [];
  readonly #proofs = new Set<string>();

  add(request: Request): void {
    this.#notes.add(request);
    const refused = refusals(request);
    if (refused.length > 0) {
      this.#findings.push(...refused);
      this.#addUsage(request, 0, 0);
    } else if (request.isHeld) {
      this.#addHeld(request);
    } else {
      this.#addWhole(request);
    }
  }

  report(): CheckReport {
    const standing = this.#doubts.filter(({ proof }) => !this.#proofs.has(proof)).map((doubt) => doubt.finding);
    const findings = [...this.#findings, ...standing].sort((one, other) => one.request - other.request);
    return { usage: this.#usage, findings, notes: this.#notes.texts() };
  }

  #addUsage(request: Request, read: number | null, write: number | null): void {
    this.#usage.push({ request: request.number, tokens: at(request.sizes, -1), read, write });
  }

  #addWhole(request: Request): void {
    const [use, turns] = [this.#cache.send(request), this.#conversations.turnsOf(request)];
    this.#addUsage(request, use.read, use.write);
    if (use.read) {
      this.#proofs.add(`read ${request.model.name}`);
    }
    if (request.marks.length === 0) {
      this.#findings.push(noMarker(request));
      return;
    }
    this.#checkSize(request);
    const predecessors = this.#conversations.predecessors(request, turns);
    if (predecessors.length > 0) {
      this.#findings.push(...changesFromAny(predecessors, request, use));
    } else {
      this.#findings.push(...this.#checkStart(request, turns, use));
    }
    if (use.entryEnd > use.readEnd) {
      this.#findings.push(outOfReach(request, use));
    }
    this.#conversations.remember(request, turns);
    this.#remember(request);
  }

  /** Only on the Responses API does such a request send its tools and instructions again. */
  #addHeld(whole: Request): void {
    const { model, messagesStart: end, heldConversation } = whole;
    this.#addUsage(whole, null, null);
    this.#proofs.add(`read ${model.name}`).add(`cached ${model.name}`);
    if (whole.form !== "responses") {
      return;
    }
    const request = { ...whole, blocks: whole.blocks.slice(0, end), marks: [end], cachedEnd: end };
    const [sameConversation, last] = [`conversation ${heldConversation}`, model.name].map((key) => this.#last.get(key));
    if (sameConversation) {
      this.#findings.push(...changesInConversation(sameConversation, request, NO_USE));
    } else if (last && !this.#last.has(preambleOf(request))) {
      if (heldConversation) {
        this.#findings.push(...this.#checkStart(request, [], this.#cache.send(request)));
      } else {
        this.#findings.push(...changesInConversation(last, request, NO_USE));
      }
    }
    this.#remember(request);
  }

  #remember(request: Request): void {
    const keys = [request.model.name, request.scope, preambleOf(request)];
    if (request.heldConversation) {
      keys.push(`conversation ${request.heldConversation}`);
    }
    keys.push(...request.model.settings.map((setting) => keyOfValue(request, setting)));
    for (const key of keys) {
      this.#last.set(key, request);
    }
  }

  #checkSize(request: Request): void {
    const proof = `cached ${request.model.name}`;
    if (request.model.canCache(at(request.sizes, request.cachedEnd))) {
      this.#proofs.add(proof);
      return;
    }
    const finding = underMinimum(request, request.cachedEnd, "the prefix that ends here");
    if (request.cachedEnd > request.messagesStart) {
      this.#doubts.push({ proof, finding });
    } else {
      this.#findings.push(finding);
    }
  }

  /** A new conversation should read the prefix that it shares with earlier ones. */
  #checkStart(request: Request, turns: Turn[], use: Use): Finding[] {
    const { model, sizes } = request;
    const last = this.#last.get(model.name);
    if (!last) {
      return [];
    }
    const earlier = use.nearest ?? this.#last.get(request.scope);
    const findings = this.#newSettings(earlier ?? last, request, turns);
    if (earlier) {
      findings.push(...changesToSharedPrefix(earlier, request, use));
    }
    if (findings.length > 0 || use.entryEnd > use.readEnd) {
      return findings;
    }
    // A branch does not read the reply before it, which no request could have marked.
    const isOpening = turns.length < 3 || !use.read;
    if (isOpening && model.canCache(at(sizes, use.sharedEnd) - use.read)) {
      return [prefixNotMarked(request, use)];
    }
    if (!use.read && model.canCache(at(sizes, request.cachedEnd))) {
      let doubts = [underMinimum(request, use.sharedEnd, "the prefix shared with earlier requests")];
      if (!earlier) {
        doubts = changedSettings(last, request, model.settings);
      }
      this.#doubts.push(...doubts.map((finding) => ({ proof: `read ${model.name}`, finding })));
    }
    return [];
  }

  #newSettings(earlier: Request, request: Request, turns: Turn[]): Finding[] {
    const { settings } = request.model;
    const same = this.#conversations.withSameHistory(turns).filter((other) => other.scope === request.scope);
    const differs = (other: Request) => settings.some((one) => other.settings.get(one) !== request.settings.get(one));
    if (same.length > 0 && same.every(differs)) {
      return changedSettings(at(same, -1), request, settings);
    }
    const unseen = settings.filter((one) => !one.isPerConversation && !this.#last.has(keyOfValue(request, one)));
    return changedSettings(earlier, request, unseen);
  }
}

/** Conversations can begin alike. A request is at fault only if it carries on from none of them. */
function changesFromAny(predecessors: Request[], request: Request, use: Use): Finding[] {
  const found: Finding[][] = [];
  for (const earlier of predecessors.toReversed()) {
    const findings = changesInConversation(earlier, request, use);
    if (findings.length === 0) {
      return [];
    }
    found.push(findings);
  }
  return found.reduce((fewest, findings) => (findings.length < fewest.length ? findings : fewest));
}

function keyOfValue(request: Request, setting: Setting): string {
  return `${request.model.name} ${setting.path} ${request.settings.get(setting)}`;
}

/** What a request of a held conversation sends again: its settings, tools and instructions. */
function preambleOf({ model, settings, blocks, contents, messagesStart }: Request): string {
  const sentAgain = contents.slice(0, messagesStart).filter((_, index) => !at(blocks, index).role);
  return JSON.stringify([model.name, ...settings.values(), ...sentAgain]);
}
