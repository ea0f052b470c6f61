/** A fault in the client never reaches the app. It is logged once, and what it costs is counted. */

const logged = new Set<string>();

function warn(message: string): void {
  try {
    console.warn(message);
  } catch {
    // Some apps replace the console with one that throws.
  }
}

export function warnOnce(message: string): void {
  if (!logged.has(message)) {
    logged.add(message);
    warn(message);
  }
}

/** Only an error's type is ever logged, since its message could quote the prompt. */
export function typeOf(error: unknown): string {
  return error instanceof Error ? error.constructor.name : typeof error;
}

export function logFault(task: string, error: unknown): void {
  warnOnce(`Cachemeter could not ${task} (${typeOf(error)}). This is logged once.`);
}

export function harmless<Result>(task: string, action: () => Result): Result | undefined {
  try {
    return action();
  } catch (error) {
    logFault(task, error);
    return undefined;
  }
}

/** What one meter has lost. */
export class Losses {
  dropped = 0;
  unmeasured = 0;

  addDropped(reason: string): void {
    this.dropped += 1;
    if (this.dropped === 1) {
      warn(`Cachemeter dropped usage records: ${reason}. See meter.dropped; this is logged once.`);
    }
  }

  addUnmeasured(): void {
    this.unmeasured += 1;
    if (this.unmeasured === 1) {
      warn("Cachemeter missed a call whose usage never came. See meter.unmeasured; this is logged once.");
    }
  }
}
