/** Finds the earlier requests that a request may carry on from, even if its history was edited or trimmed. */

import { Ids } from "./ids.js";
import { at, type Request } from "./request.js";
import { isWithin, joined } from "./texts.js";

// Among more than this, a request is given the benefit of the doubt.
const MOST_CANDIDATES = 50;

/** An unbroken run of blocks from the model, or to it. */
export interface Turn {
  start: number;
  end: number;
  /** The ids of its own content, and of the history up to its end. */
  content: number;
  history: number;
}

interface Sent {
  request: Request;
  lastTurn: Turn;
}

export class Conversations {
  readonly #ids = new Ids();
  /** Histories that some request has carried on from. */
  readonly #continued = new Set<number>();
  /** Each request, under every key that it can be found by. */
  readonly #index = new Map<string, Sent[]>();

  /** The last is the new input. A reply that the request begins for the model is left out. */
  turnsOf({ blocks, contents, messagesStart }: Request): Turn[] {
    const turns: Turn[] = [];
    let [start, history] = [messagesStart, 0];
    for (let end = start + 1; end <= blocks.length; end += 1) {
      if (blocks[end]?.isReply !== at(blocks, start).isReply) {
        const content = this.#ids.of(contents.slice(start, end).join());
        history = this.#ids.of(`history ${history} ${content}`);
        turns.push({ start, end, content, history });
        start = end;
      }
    }
    return blocks.at(-1)?.isReply ? turns.slice(0, -1) : turns;
  }

  remember(request: Request, turns: Turn[]): void {
    const [lastTurn, reply] = [turns.at(-1), turns.at(-2)];
    if (!lastTurn) {
      return;
    }
    const keys = [`history ${lastTurn.history}`, `last turn ${lastTurn.content}`];
    if (reply) {
      keys.push(`before last turn ${reply.history}`, `last reply ${reply.content}`);
    } else {
      keys.push("opening", `first block ${request.contents[lastTurn.start]}`);
    }
    for (const key of keys) {
      const sent = this.#under(key);
      sent.push({ request, lastTurn });
      this.#index.set(key, sent);
    }
    for (const turn of turns.slice(0, -1)) {
      this.#continued.add(turn.history);
    }
  }

  withSameHistory(turns: Turn[]): Request[] {
    const same = this.#under(`history ${turns.at(-1)?.history}`);
    return same.slice(-MOST_CANDIDATES).map((sent) => sent.request);
  }

  /** None for a request that starts a conversation, or that branches off where no request ended. */
  predecessors(request: Request, turns: Turn[]): Request[] {
    if (turns.length < 3) {
      return [];
    }
    let found = this.#extendedBy(turns);
    if (found.length === 0 && !this.#continued.has(at(turns, -3).history)) {
      found = this.#withLastTurnChanged(request, turns);
      if (found.length === 0) {
        found = this.#withHistoryChanged(request, turns);
      }
    }
    if (found.length > MOST_CANDIDATES) {
      return [];
    }
    return [...found.map((sent) => sent.request), ...this.withSameHistory(turns)];
  }

  /** Those that end just before the last reply, or further back if nothing else has carried on from them. */
  #extendedBy(turns: Turn[]): Sent[] {
    const found = this.#under(`history ${at(turns, -3).history}`);
    return found.length > 0 ? found : this.#firstAmongNew(turns, (turn) => `history ${turn.history}`);
  }

  /** Those that differ only in the turn that has now been answered, as with context that lasts for one turn. */
  #withLastTurnChanged(request: Request, turns: Turn[]): Sent[] {
    const reply = turns.at(-4);
    const key = reply ? `before last turn ${reply.history}` : `first block ${request.contents[at(turns, 0).start]}`;
    const found = this.#under(key);
    if (found.length > MOST_CANDIDATES) {
      return found;
    }
    return found.filter((sent) => !this.#continued.has(sent.lastTurn.history));
  }

  /** Those whose last turn comes again here, after another history. */
  #withHistoryChanged(request: Request, turns: Turn[]): Sent[] {
    const [answered, reply] = [textOf(request, at(turns, -3)), turns.at(-4)];
    if (!reply && this.#endingLike(answered, "opening").length > 0) {
      return [];
    }
    let found = this.#firstAmongNew(turns, (turn) => `last turn ${turn.content}`);
    if (found.length === 0 && reply) {
      found = this.#endingLike(answered, `last reply ${reply.content}`);
    }
    return found.length > 0 ? found : this.#under(`last turn ${at(turns, -1).content}`);
  }

  /** Looks from the turn that was answered last, back to where the history is known. */
  #firstAmongNew(turns: Turn[], keyOf: (turn: Turn) => string): Sent[] {
    for (const turn of turns.slice(0, -2).reverse()) {
      if (this.#continued.has(turn.history)) {
        break;
      }
      const found = this.#index.get(keyOf(turn));
      if (found) {
        return found;
      }
    }
    return [];
  }

  #endingLike(text: string, key: string): Sent[] {
    const recent = this.#under(key).slice(-MOST_CANDIDATES);
    return recent.filter((sent) => isWithin(text, textOf(sent.request, sent.lastTurn)));
  }

  #under(key: string): Sent[] {
    return this.#index.get(key) ?? [];
  }
}

function textOf(request: Request, turn: Turn): string {
  return joined(request.blocks.slice(turn.start, turn.end));
}
