/** Compares the texts of two blocks. */

import { CLOCK, UNSTABLE } from "./tables.js";

const CONTEXT = 24;
// No timestamp or UUID is longer.
const LONGEST_UNSTABLE = 40;

/** Of the start that they share, which never ends inside a character. */
export function sharedLength(one: string, other: string): number {
  let length = 0;
  for (const step of [1024, 1]) {
    while (length + step <= one.length && one.slice(length, length + step) === other.slice(length, length + step)) {
      length += step;
    }
  }
  const endsInsideACharacter = (one.codePointAt(length - 1) ?? 0) > 0xffff;
  return endsInsideACharacter ? length - 1 : length;
}

export function excerpt(text: string, index: number): string {
  // A character is at most two code units.
  const reach = 2 * CONTEXT + 1;
  const before = [...text.slice(Math.max(index - reach, 0), index)];
  const after = [...text.slice(index, index + reach)];
  const shown = [...before.slice(-CONTEXT), ...after.slice(0, CONTEXT)].join("");
  return JSON.stringify((before.length > CONTEXT ? "…" : "") + shown + (after.length > CONTEXT ? "…" : ""));
}

/** What stands at this index, if it is a timestamp or a UUID. */
export function unstableAt(text: string, index: number): string | undefined {
  const start = Math.max(index - LONGEST_UNSTABLE, 0);
  const nearby = text.slice(start, index + LONGEST_UNSTABLE);
  for (const [name, pattern] of [...UNSTABLE, ["a timestamp", CLOCK] as const]) {
    for (const found of nearby.matchAll(new RegExp(pattern, `${pattern.flags}g`))) {
      if (found.index <= index - start && index - start < found.index + found[0].length) {
        return name;
      }
    }
  }
  return undefined;
}

export function unstableIn(text: string): string | undefined {
  return UNSTABLE.find(([, pattern]) => pattern.test(text))?.[0];
}

/** Whether it is `longer` without some context, or at another time of day. */
export function isWithin(text: string, longer: string): boolean {
  const clocks = new RegExp(CLOCK, "g");
  return longer.replace(clocks, "").includes(text.replace(clocks, ""));
}

export function joined(blocks: { text: string }[]): string {
  return blocks.map((block) => block.text).join("");
}
