/** What only some runtimes have. Nothing is imported from Node, so the same code loads wherever there is `fetch`. */

export interface Storage<Value> {
  getStore(): Value | undefined;
  run<Result>(value: Value, action: () => Result): Result;
}

type StorageClass = new <Value>() => Storage<Value>;

interface Builtins {
  "node:async_hooks"?: { AsyncLocalStorage: StorageClass };
  "node:crypto"?: {
    createHmac(hash: string, key: Uint8Array): { update(data: Uint8Array): { digest(as: "hex"): string } };
  };
}

interface Process {
  env?: Record<string, string | undefined>;
  on?(event: string, listener: () => void): unknown;
  getBuiltinModule?(name: string): unknown;
}

export type Timer = ReturnType<typeof setTimeout>;

const globals = globalThis as { process?: Process; AsyncLocalStorage?: StorageClass };
let provided: Builtins = {};

/** For the entries in older-node/. */
export function provideBuiltins(builtins: Builtins): void {
  provided = builtins;
}

/** Some edge runtimes have a `process` whose members throw, and Deno may forbid reading the environment. */
function fromProcess<Result>(read: (process: Process) => Result): Result | undefined {
  try {
    return globals.process && read(globals.process);
  } catch {
    return undefined;
  }
}

export function builtin<Name extends keyof Builtins>(name: Name): Builtins[Name] | undefined {
  return provided[name] ?? (fromProcess((process) => process.getBuiltinModule?.(name)) as Builtins[Name]);
}

export function asyncStorageClass(): StorageClass | undefined {
  return builtin("node:async_hooks")?.AsyncLocalStorage ?? globals.AsyncLocalStorage;
}

export function setting(name: string): string | undefined {
  return fromProcess((process) => process.env?.[name]);
}

export function onProcess(event: "beforeExit" | "exit", listener: () => void): void {
  fromProcess((process) => process.on?.(event, listener));
}

/** Keeps the timer from holding a finished process open. False where the runtime cannot do that. */
export function unref(timer: Timer): boolean {
  const handle = timer as { unref?(): void };
  handle.unref?.();
  return handle.unref !== undefined;
}

export function randomId(): string {
  return crypto.randomUUID().replaceAll("-", "");
}

/** Whether the work ended by the deadline. The process stays alive meanwhile. */
export function endsBy(work: Promise<unknown>, deadline: number): Promise<boolean> {
  const LONGEST_TIMER = 2 ** 31 - 1;
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(false), Math.max(0, Math.min(deadline - Date.now(), LONGEST_TIMER)));
    const ended = () => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(ended, ended);
  });
}
