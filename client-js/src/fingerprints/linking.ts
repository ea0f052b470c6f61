/** A call's fingerprints, and its link to the call that it extends. */

import { logFault } from "../faults.js";
import type { Fields } from "../fields.js";
import { randomId } from "../runtime.js";
import { Lines } from "./hashing.js";
import { Recent } from "./recent.js";
import { type Segment, Segments } from "./segments.js";
import type { Snapshot } from "./snapshot.js";

const REMEMBERED = 10_000;

export interface Description {
  segments: Segment[];
  conversation: string | undefined;
}

/** What a provider holds under a response's id, for a later request to carry on from. */
interface Held extends Description {
  // The hash of OpenAI's `instructions`, which each request gives anew.
  instructions: string;
}

export interface Link {
  /** Undefined if hashing failed. It never rejects. */
  described: Promise<Description | undefined>;
  identified(responseId: string): void;
}

interface LastHistory {
  hash: string;
  length: number;
  previousLength: number;
}

export class Fingerprints {
  readonly #segments: Segments;
  // Each step begins once the last has ended, so calls are linked in the order that they were made.
  #lastStep: Promise<unknown> = Promise.resolve();
  #held = new Recent<Held>(REMEMBERED);
  // Those that no later call has extended, by their hash.
  #histories = new Recent<{ conversation: string; hasParent: boolean }>(REMEMBERED);
  // The lines and bytes of those histories, so that only a prefix which could be one of them is hashed.
  #shapes = new Recent<true>(REMEMBERED);
  // By conversation and agent.
  #threads = new Recent<LastHistory>(REMEMBERED);

  constructor(key: string, sendsToolNames: boolean) {
    this.#segments = new Segments(key, sendsToolNames);
  }

  link(snapshot: Snapshot, fields: Fields): Link {
    let held: Held | undefined;
    const described = this.#inTurn(async () => {
      const description = await this.#describe(snapshot, fields);
      if (snapshot.canBeContinued) {
        const segments = description.segments.filter((segment) => segment.name !== "history");
        held = { ...description, segments, instructions: await this.#segments.hashOf(snapshot.instructions) };
      }
      return description;
    });
    return {
      described,
      identified: (responseId) => void this.#inTurn(() => held && this.#held.set(responseId, held)),
    };
  }

  #inTurn<Result>(step: () => Result | Promise<Result>): Promise<Result | undefined> {
    const result = this.#lastStep.then(step).catch((error) => void logFault("fingerprint a prompt", error));
    this.#lastStep = result;
    return result;
  }

  async #describe(snapshot: Snapshot, fields: Fields): Promise<Description> {
    const given = fields.conversation;
    const segments = await this.#segments.fixed(snapshot);
    if (snapshot.heldConversation) {
      return { segments, conversation: given ?? snapshot.heldConversation };
    }
    if (snapshot.previousResponse) {
      const held = this.#held.get(snapshot.previousResponse);
      // With nothing held, a part of the prompt would look like a change from the whole.
      const whole = held ? await this.#withHeldParts(segments, snapshot, held) : [];
      return { segments: whole, conversation: given ?? held?.conversation ?? newId() };
    }
    if (snapshot.history.length === 0) {
      return { segments, conversation: given };
    }
    const lines = new Lines(snapshot.history);
    const history = await this.#segments.history(snapshot.form, lines);
    let conversation = given;
    // A call that is made only for a shared prefix starts no conversation.
    if (!fields.kind) {
      conversation ??= await this.#conversationOf(lines, history.hash, snapshot.replyStarts);
    }
    const thread = JSON.stringify([conversation, fields.agent]);
    const length = previousLength(snapshot, history.hash, this.#threads.get(thread));
    this.#threads.set(thread, { hash: history.hash, length: lines.count, previousLength: length });
    if (length > 0) {
      history.extends = await this.#segments.hasher.hash(lines.between(0, length));
      history.extends_count = length;
    }
    return { segments: [...segments, history], conversation };
  }

  /** Anthropic holds the tools and the system prompt. OpenAI holds only the system messages of the input. */
  async #withHeldParts(segments: Segment[], snapshot: Snapshot, held: Held): Promise<Segment[]> {
    if (snapshot.isThread) {
      return held.segments;
    }
    if (held.segments.length === 0 || held.instructions !== (await this.#segments.hashOf(snapshot.instructions))) {
      return segments;
    }
    const tools = segments.filter((segment) => segment.name === "tools");
    return [...tools, ...held.segments.filter((segment) => segment.name !== "tools")];
  }

  async #conversationOf(lines: Lines, hash: string, replyStarts: number[]): Promise<string> {
    let parent = await this.#take(lines, replyStarts.at(-1) ?? 0);
    // A request that is sent again finds its parent taken. But many conversations open with the same greeting.
    const same = this.#histories.get(hash);
    if (same?.hasParent) {
      parent ??= same.conversation;
    }
    for (let count = lines.count - 1; count > 0 && !parent; count -= 1) {
      parent = await this.#take(lines, count);
    }
    const conversation = parent ?? newId();
    this.#histories.set(hash, { conversation, hasParent: parent !== undefined });
    this.#shapes.set(shapeOf(lines, lines.count), true);
    return conversation;
  }

  /** The conversation of the call that had these first lines. A second call that extends it starts a branch. */
  async #take(lines: Lines, count: number): Promise<string | undefined> {
    if (!this.#shapes.has(shapeOf(lines, count))) {
      return undefined;
    }
    const hash = await this.#segments.hasher.hash(lines.between(0, count));
    const earlier = this.#histories.get(hash);
    this.#histories.delete(hash);
    return earlier?.conversation;
  }
}

/** Of the thread's previous history, or 0. With several replies since our last call, another process made some. */
function previousLength({ history, replyStarts }: Snapshot, hash: string, last: LastHistory | undefined): number {
  if (last?.hash === hash) {
    return last.previousLength;
  }
  if (last && replyStarts.filter((start) => start >= last.length).length <= 1) {
    return Math.min(last.length, history.length);
  }
  return replyStarts.at(-1) ?? 0;
}

function shapeOf(lines: Lines, count: number): string {
  return `${count} ${lines.between(0, count).length}`;
}

function newId(): string {
  return `auto-${randomId().slice(0, 16)}`;
}
