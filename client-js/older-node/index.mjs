// The entry for Node 20 before 20.19, which may have no process.getBuiltinModule. See src/runtime.ts.
import { provideBuiltins } from "../dist/esm/runtime.js";

provideBuiltins({ "node:async_hooks": await import("node:async_hooks"), "node:crypto": await import("node:crypto") });

export * from "../dist/esm/index.js";
