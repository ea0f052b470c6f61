// The entry for Node 20 before 20.19, which may have no process.getBuiltinModule. See src/runtime.ts.
const { provideBuiltins } = require("../dist/cjs/runtime.js");

provideBuiltins({ "node:async_hooks": require("node:async_hooks"), "node:crypto": require("node:crypto") });

module.exports = require("../dist/cjs/index.js");
