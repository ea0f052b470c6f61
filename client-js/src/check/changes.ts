/** What a request changed of the prefix that an earlier one cached. */

import type { Block } from "./blocks.js";
import type { Use } from "./cache.js";
import type { Setting } from "./models.js";
import { type Finding, finding } from "./report.js";
import { at, type Request } from "./request.js";
import { excerpt, isWithin, joined, sharedLength, unstableAt } from "./texts.js";
import { textTokens } from "./tokens.js";

const LONGEST_VALUE = 80;
// Less shared text than this is not worth a failed build.
const FEW_TOKENS = 256;
const CHANGES = {
  tools: { kind: "tools_changed", subject: "the tools" },
  system: { kind: "system_changed", subject: "the system prompt" },
  messages: { kind: "history_changed", subject: "the history" },
} as const;

export function changesInConversation(earlier: Request, later: Request, use: Use): Finding[] {
  if (earlier.model.name !== later.model.name) {
    const problem = `the model changed since request ${earlier.number}: ${earlier.model.name}, then ${later.model.name}.`;
    return [finding(later, "model_changed", "model", problem)];
  }
  const findings = changedSettings(earlier, later, later.model.settings);
  const index = firstChange(earlier, later, use, earlier.cachedEnd);
  if (index !== undefined && !isContextForOneTurn(earlier, later, index)) {
    findings.push(changedBlock(earlier, later, index));
  }
  return findings;
}

/** For a request that starts a conversation. What follows the shared prefix may be its own, as a memory is. */
export function changesToSharedPrefix(earlier: Request, later: Request, use: Use): Finding[] {
  const end = Math.min(earlier.messagesStart, earlier.cachedEnd);
  const index = firstChange(earlier, later, use, end);
  if (index === undefined || !earlier.model.canCache(at(earlier.sizes, end))) {
    return [];
  }
  let isOwn: boolean;
  let isMeantToBeShared = true;
  if (later.model.cache.kind === "automatic") {
    isOwn = use.read > 0 && isOwnEnding(earlier, later, index);
  } else {
    isOwn = earlier.marks.some((mark) => isSystemMark(earlier, mark) && mark <= index);
    isMeantToBeShared = earlier.marks.some((mark) => index < mark && mark <= end);
  }
  const [old, now] = [at(earlier.blocks, index).text, at(later.blocks, index).text];
  const isUnstable = isMeantToBeShared && unstableAt(now, sharedLength(old, now)) === "a timestamp";
  return isOwn && !isUnstable ? [] : [changedBlock(earlier, later, index)];
}

function isSystemMark(request: Request, mark: number): boolean {
  return at(request.blocks, mark - 1).part === "system" && request.model.canCache(at(request.sizes, mark));
}

/** Whether two system prompts begin alike, and have little in common after they part. */
function isOwnEnding(earlier: Request, later: Request, index: number): boolean {
  if (at(earlier.blocks, index).part === "tools" || at(later.blocks, index).part === "tools") {
    return false;
  }
  const [old, now] = [systemText(earlier), systemText(later)];
  const start = sharedLength(old, now);
  const restBackwards = (text: string) => [...text.slice(start)].reverse().join("");
  const ending = sharedLength(restBackwards(old), restBackwards(now));
  return textTokens(now.slice(0, start)) >= FEW_TOKENS && textTokens(now.slice(now.length - ending)) < FEW_TOKENS;
}

function systemText(request: Request): string {
  return joined(request.blocks.filter((block) => block.part === "system"));
}

/** The index of the first block that differs, if it is before `end` and cost the later request a read. */
function firstChange(earlier: Request, later: Request, use: Use, end: number): number | undefined {
  const compared = earlier.contents.slice(0, Math.min(end, later.cachedEnd));
  const index = compared.findIndex((content, position) => content !== later.contents[position]);
  return index >= use.readEnd ? index : undefined;
}

/** OpenAI and Gemini cache the last turn unasked. Taking context out of it loses only that turn. */
function isContextForOneTurn(earlier: Request, later: Request, index: number): boolean {
  const lastTurn = earlier.blocks.slice(index);
  const { kind } = earlier.model.cache;
  if (
    kind === "marked" ||
    lastTurn.some((block) => block.isReply || block.part !== "messages" || block.hasBreakpoint)
  ) {
    return false;
  }
  const hasHistoryMark = earlier.marks.some((mark) => earlier.messagesStart < mark && mark <= index);
  if (kind === "implicit" && !hasHistoryMark) {
    return false;
  }
  const block = at(later.blocks, index);
  return block.isReply || isWithin(block.text, joined(lastTurn));
}

/** A warm-up cannot have the thinking or tool choice of the requests that it is for. */
export function changedSettings(earlier: Request, later: Request, settings: readonly Setting[]): Finding[] {
  if (earlier.isWarmUp || later.isWarmUp) {
    return [];
  }
  const findings: Finding[] = [];
  for (const setting of settings) {
    const [old, now] = [earlier.settings.get(setting) ?? "none", later.settings.get(setting) ?? "none"];
    if (old !== now) {
      const name = setting.path.split(".").at(-1);
      const problem = `${name} changed since request ${earlier.number}: ${shortened(old)}, then ${shortened(now)}.`;
      findings.push(finding(later, "setting_changed", setting.path, problem));
    }
  }
  return findings;
}

function shortened(value: string): string {
  const characters = [...value];
  return characters.length > LONGEST_VALUE ? `${characters.slice(0, LONGEST_VALUE).join("")}…` : value;
}

function changedBlock(earlier: Request, later: Request, index: number): Finding {
  const [old, now] = [at(earlier.blocks, index), at(later.blocks, index)];
  const part = old.part === "messages" || now.part === "tools" ? now.part : old.part;
  const oldComesLater = later.contents.includes(at(earlier.contents, index), index);
  const newCameLater = earlier.contents.includes(at(later.contents, index), index);
  const turnEndsSooner = now.isReply && !old.isReply;
  let place = now.place;
  let how: string;
  if (part === "tools" && oldComesLater && newCameLater) {
    how = `they are in another order, with ${label(now)} where ${label(old)} was.`;
  } else if (now.part !== part || (old.part === part && !oldComesLater && (newCameLater || turnEndsSooner))) {
    place = old.place;
    how = `${label(old)} was removed.`;
  } else if (old.part !== part || (oldComesLater && !newCameLater)) {
    how = `${label(now)} was added.`;
  } else if (old.toolName !== now.toolName) {
    how = `${label(old)} was replaced with ${label(now)}.`;
  } else if (part === "tools") {
    how = `in ${label(now)}, ${howItWasEdited(old, now)}`;
  } else {
    how = howItWasEdited(old, now);
  }
  const { kind, subject } = CHANGES[part];
  return finding(later, kind, place, `${subject} changed since request ${earlier.number}: ${how}`);
}

function label(block: Block): string {
  return block.toolName ? `"${shortened(block.toolName)}"` : excerpt(block.text, 0);
}

function howItWasEdited(old: Block, now: Block): string {
  if (old.text === now.text) {
    return `its role was ${old.role ?? "none"}, then ${now.role ?? "none"}.`;
  }
  const index = sharedLength(old.text, now.text);
  const both = `${excerpt(old.text, index)}, then ${excerpt(now.text, index)}.`;
  const unstable = unstableAt(now.text, index);
  if (unstable) {
    return `${unstable} differs, ${both}`;
  }
  const sorted = (text: string) => [...text].sort().join("");
  if (old.text.startsWith("{") && old.text.length === now.text.length && sorted(old.text) === sorted(now.text)) {
    return `keys or values are in another order, ${both}`;
  }
  return both;
}
