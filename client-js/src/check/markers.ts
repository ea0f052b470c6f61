/** Faults in a request's markers. */

import { distance, LOOK_BACK, nextMark, type Use } from "./cache.js";
import { type Finding, finding, withCommas } from "./report.js";
import { at, lastMarkable, MOST_MARKERS, type Request } from "./request.js";

const TOP_MARKER = "cache_control";

interface Marker {
  place: string;
  ttl: string;
}

/** What the provider answers with an error. */
export function refusals(request: Request): Finding[] {
  if (request.model.cache.kind !== "marked") {
    return [];
  }
  const markers = request.blocks.flatMap(({ place, ttls }) => ttls.map((ttl) => ({ place, ttl })));
  if (request.topTtl) {
    markers.push({ place: TOP_MARKER, ttl: request.topTtl });
  }
  const findings: Finding[] = [];
  if (markers.length > MOST_MARKERS) {
    const problem = `the request has ${markers.length} markers, and the provider refuses more than ${MOST_MARKERS}.`;
    findings.push(finding(request, "too_many_markers", at(markers, MOST_MARKERS).place, problem));
  }
  return [...findings, ...wrongTtl(request, markers)];
}

function wrongTtl(request: Request, markers: Marker[]): Finding[] {
  let firstShort: string | undefined;
  for (const { place, ttl } of markers) {
    if (ttl === "1h" && firstShort) {
      const problem = `this 1h marker follows the 5m one on ${firstShort}, which the provider refuses.`;
      return [finding(request, "ttl_order", place, problem)];
    }
    if (ttl === "5m") {
      firstShort ??= place;
    }
  }
  const last = request.blocks[lastMarkable(request.blocks) - 1];
  if (request.topTtl && last?.ttls.some((ttl) => ttl !== request.topTtl)) {
    const problem = `this marker lands on ${last.place}, whose own has another TTL, which the provider refuses.`;
    return [finding(request, "ttl_order", TOP_MARKER, problem)];
  }
  return [];
}

export function noMarker(request: Request): Finding {
  let name = "prompt_cache_breakpoint";
  if (request.model.cache.kind === "marked") {
    name = request.form === "converse" ? "cachePoint" : "cache_control";
  }
  const { place } = at(request.blocks, request.messagesStart - 1);
  return finding(request, "no_marker", place, `the request has no marker (${name}), so nothing is cached.`);
}

export function underMinimum(request: Request, end: number, subject: string): Finding {
  const { place } = at(request.blocks, Math.max(end - 1, 0));
  const [tokens, minimum] = [withCommas(at(request.sizes, end)), withCommas(request.model.cache.minimum)];
  const problem = `${subject} has about ${tokens} tokens, under the model's minimum of ${minimum}.`;
  return finding(request, "under_minimum", place, problem);
}

export function outOfReach(request: Request, use: Use): Finding {
  const mark = nextMark(request, use.entryEnd);
  const problem =
    `the cached prefix ends at ${at(request.blocks, use.entryEnd - 1).place}, ` +
    `${distance(request, use.entryEnd, mark)} blocks before this marker. ` +
    `A marker's look-back is ${LOOK_BACK} blocks, its own included.`;
  return finding(request, "out_of_reach", at(request.blocks, mark - 1).place, problem);
}

export function prefixNotMarked(request: Request, use: Use): Finding {
  const problem =
    `an earlier request began with the same ${withCommas(at(request.sizes, use.sharedEnd))} tokens or so, ` +
    "but had no marker where they end, so they are written again.";
  return finding(request, "prefix_not_marked", at(request.blocks, use.sharedEnd - 1).place, problem);
}
