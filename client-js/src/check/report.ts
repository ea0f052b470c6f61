/** What the check found, as data and as text. */

import { FIXES } from "./tables.js";

const MOST_SHOWN = 20;
const MOST_REPEATS_NAMED = 10;

/** Estimated tokens. Reads and writes are null if the provider holds a part of the prompt. */
export interface RequestUsage {
  request: number;
  tokens: number;
  read: number | null;
  write: number | null;
}

export interface Finding {
  /** Its number in the list, from 1. */
  request: number;
  kind: keyof typeof FIXES;
  place: string;
  problem: string;
  fix: string;
}

export interface CheckReport {
  usage: RequestUsage[];
  findings: Finding[];
  notes: string[];
}

export function finding(request: { number: number }, kind: Finding["kind"], place: string, problem: string): Finding {
  return { request: request.number, kind, place, problem, fix: FIXES[kind] };
}

export function withCommas(count: number): string {
  return count.toLocaleString("en-US");
}

/** A fault that comes again at the same place is told once. */
export function describeFindings(findings: Finding[]): string {
  const groups = new Map<string, { first: Finding; repeats: Finding[] }>();
  for (const one of findings) {
    const key = `${one.kind} ${one.place}`;
    const group = groups.get(key);
    if (group) {
      group.repeats.push(one);
    } else {
      groups.set(key, { first: one, repeats: [] });
    }
  }
  const lines: string[] = [];
  for (const { first, repeats } of [...groups.values()].slice(0, MOST_SHOWN)) {
    lines.push(`Request ${first.request}, ${first.place}: ${first.problem}`);
    if (repeats.length > 0) {
      lines.push(`  Also in: ${requestNumbers(repeats)}.`);
    }
    lines.push(`  Fix: ${first.fix}`);
  }
  if (groups.size > MOST_SHOWN) {
    lines.push(`There are faults at ${withCommas(groups.size - MOST_SHOWN)} more places.`);
  }
  return lines.join("\n");
}

function requestNumbers(findings: Finding[]): string {
  const named = findings.slice(0, MOST_REPEATS_NAMED).map((one) => `request ${one.request}`);
  const others = findings.length - named.length;
  return named.join(", ") + (others > 0 ? ` and ${withCommas(others)} more` : "");
}
