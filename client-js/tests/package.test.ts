/** Packs a fresh copy of the package, installs the tarball elsewhere, and runs the scripts of programs/ there. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { after, before, type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Collector, Provider, segment } from "./support/servers.js";

const run = promisify(execFile);
const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "cachemeter-"));
const app = join(scratch, "beside-the-sdks", "app");

before(async () => {
  const copy = join(scratch, "copy");
  cpSync(PACKAGE, copy, { recursive: true, filter: (path) => !["node_modules", "dist"].includes(basename(path)) });
  const tarball = (await run("npm", ["pack", "--silent"], { cwd: copy })).stdout.trim();
  cpSync(join(PACKAGE, "tests/programs"), app, { recursive: true });
  writeFileSync(join(app, "package.json"), "{}");
  await run("npm", ["install", "--offline", "--no-audit", join(copy, tarball)], { cwd: app });
  symlinkSync(join(PACKAGE, "node_modules"), join(app, "../node_modules"));
});

after(() => rmSync(scratch, { recursive: true }));

async function setUp(t: TestContext) {
  const provider = await Provider.start(t);
  const collector = await Collector.start(t);
  const settings = { CACHEMETER_URL: collector.url, CACHEMETER_KEY: "key", ANTHROPIC_BASE_URL: provider.url };
  const node = (flags: string[], then = "") =>
    run(process.execPath, flags, { cwd: app, env: { ...settings, THEN: then }, timeout: 60_000 });
  return { collector, node };
}

test("it brings no other package", () => {
  const installed = readdirSync(join(app, "node_modules")).filter((name) => !name.startsWith("."));
  assert.deepEqual(installed, ["cachemeter-client"]);
});

test("its types hold for both kinds of module", async () => {
  cpSync(join(app, "typed.mts"), join(app, "typed.cts"));
  const compilerOptions = { strict: true, noEmit: true, module: "node16", lib: ["es2022", "dom"], types: [] };
  writeFileSync(join(app, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["typed.mts", "typed.cts"] }));
  const { stdout } = await run(join(PACKAGE, "node_modules/.bin/tsc"), { cwd: app }).catch((error) => error);
  assert.equal(stdout, "");
});

// Without this feature, Node resolves the package as versions before 20.19 do.
const OLDER_FLAGS = process.features.require_module ? ["--no-experimental-require-module"] : [];

for (const loading of ["import", "require"]) {
  for (const [version, flags] of Object.entries({ "this Node": [], "older Node": OLDER_FLAGS })) {
    test(`by ${loading} on ${version}, a context holds across an await, and a script sends as it ends`, async (t) => {
      const { collector, node } = await setUp(t);
      const { stderr } = await node([...flags, "script.cjs", loading], version);
      assert.deepEqual([collector.records.map((record) => record.user), stderr], [["u"], ""]);
    });
  }
}

test("a script ends although the server never answers, and logs the loss", async (t) => {
  const { collector, node } = await setUp(t);
  collector.intercept = () => true;
  assert.match((await node(["script.cjs"])).stderr, /^Cachemeter dropped usage records: the process ended[^\n]*\n$/);
});

test("what process.exit() loses is logged", async (t) => {
  const { node } = await setUp(t);
  assert.match((await node(["script.cjs"], "exit")).stderr, /the process ended/);
});

test("streams that were let go are recorded, and keep-warm does not keep a script alive", async (t) => {
  const { collector, node } = await setUp(t);
  await node(["--expose-gc", "streams.mjs"]);
  const seen = collector.records.map((record) => `${record.user} ${record.unfinished}`);
  assert.deepEqual(seen, ["collected true", "undefined undefined", "kept true"]);
});

test("it runs with only fetch and Web Crypto, where a context never reaches another's call", async (t) => {
  const { collector, node } = await setUp(t);
  const { stdout, stderr } = await node(["--experimental-vm-modules", "edge.mjs"]);
  assert.equal(stdout, "true\n");
  assert.match(stderr, /no AsyncLocalStorage/);
  assert.deepEqual(collector.records.map((record) => record.user).sort(), ["at once", undefined, undefined]);
  assert.ok(collector.records.every((record) => segment(record, "history").hash.length === 24));
});
