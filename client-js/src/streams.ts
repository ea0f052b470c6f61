/** Watches web streams as the app reads them, and never reads ahead. */

import { harmless } from "./faults.js";
import type { Observation } from "./observation.js";

/** `see` returns false for an item that the app is not to get. The source is not touched until the first read. */
export function tapped<Item>(
  source: () => ReadableStream<Item>,
  observation: Observation,
  see: (item: Item) => boolean,
): ReadableStream<Item> {
  let reader: ReadableStreamDefaultReader<Item> | undefined;

  async function pull(controller: ReadableStreamDefaultController<Item>): Promise<void> {
    try {
      reader ??= source().getReader();
      let next = await reader.read();
      while (!next.done && isHidden(next.value)) {
        next = await reader.read();
      }
      if (next.done) {
        observation.finish();
        controller.close();
      } else {
        controller.enqueue(next.value);
      }
    } catch (error) {
      observation.finish();
      throw error;
    }
  }

  function isHidden(item: Item): boolean {
    return harmless("read a response", () => see(item)) === false;
  }

  function cancel(reason: unknown): Promise<void> {
    observation.finish();
    return (reader ?? source()).cancel(reason);
  }

  return new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
}

/** Takes server-sent events in pieces of text. The providers put each event's JSON on one line. */
export function eventReader(observation: Observation): (text: string) => void {
  let unfinished = "";
  return (text) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (/^data: ?\{/.test(line)) {
        observation.seeEvent(JSON.parse(line.slice("data:".length)));
      }
    }
  };
}
