/** Sends what is waiting when a process runs out of work. */

import { finishOpenCalls } from "./observation.js";
import { onProcess } from "./runtime.js";
import { busySenders, type Sender } from "./sender.js";

const LONGEST_DELAY_MS = 5000;
const JUST_NOW_MS = 100;
const ENDED = "the process ended before they could be sent";

let isPrepared = false;

export function prepareToLeave(): void {
  if (!isPrepared) {
    isPrepared = true;
    onProcess("beforeExit", beforeExit);
    onProcess("exit", atExit);
  }
}

function beforeExit(): void {
  if (finishOpenCalls()) {
    // Their records are queued a moment later. The timer gives Node work, after which it calls this again.
    setTimeout(() => undefined);
    return;
  }
  for (const sender of busySenders.values()) {
    void sendOrGiveUp(sender);
  }
}

async function sendOrGiveUp(sender: Sender): Promise<void> {
  // A request that failed just now is what held the process open, and its time counts.
  const { began, ended } = sender.lastFailure;
  const start = Date.now() - ended < JUST_NOW_MS ? began : Date.now();
  if (!(await sender.flush(start + LONGEST_DELAY_MS))) {
    sender.giveUp(ENDED);
  }
}

/** After `process.exit()` or a crash nothing can be sent, but the loss can be logged. */
function atExit(): void {
  for (const sender of busySenders.values()) {
    sender.giveUp(ENDED);
  }
}
