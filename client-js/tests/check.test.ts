import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { assertCaches, checkRequests } from "../src/check/index.js";

interface Case {
  name: string;
  model?: string;
  requests: object[];
  hits: (boolean | null)[];
  faults: object[];
  says?: string;
  note?: string;
}

function sharedCases(): Case[] {
  let text = readFileSync(new URL("../../client/check-cases.json", import.meta.url), "utf8");
  for (const filler of JSON.parse(text).fillers) {
    text = text.replaceAll(filler.name, filler.text.repeat(filler.times));
  }
  return JSON.parse(text).cases;
}

for (const { name, model, requests, hits, faults, says, note } of sharedCases()) {
  test(`the check: ${name}`, () => {
    const { usage, findings, notes } = checkRequests(requests, { model });
    const found = findings.map(({ request, kind, place }) => ({ request, kind, place }));
    const reads = usage.map(({ read }) => (read === null ? null : read > 0));
    assert.deepEqual({ found, reads }, { found: faults, reads: hits });
    assert.ok(!says || findings[0]?.problem.includes(says), findings[0]?.problem);
    assert.ok(!note || notes.join(" ").includes(note), notes.join(" "));
  });
}

test("what is not a list of requests is an error", () => {
  const request = { model: "gpt-4o", messages: [{ role: "user", content: "Hi" }] };
  assert.throws(() => assertCaches([]), /no requests/);
  assert.throws(() => assertCaches([request, { usage: {} }]), /Item 2 is not a request body/);
  assert.throws(() => assertCaches([{ ...request, messages: ["Hi"] }]), /not an object/);
  assert.throws(() => assertCaches([{ ...request, system: { type: "text", text: "Rules." } }]), /is not a list/);
});

const APP = `
export class Chat {
  history = [];
  constructor(client) { this.client = client; }
  async say(content) {
    const text = (process.env.BROKEN ? crypto.randomUUID() : "") + " Be brief.".repeat(2000);
    this.history.push({ role: "user", content });
    let reply;
    if (this.client.chat) {
      const messages = [{ role: "system", content: text }, ...this.history];
      reply = (await this.client.chat.completions.create({ model: "gpt-4o", messages })).choices[0].message;
    } else {
      const cache_control = { type: "ephemeral" };
      const system = [{ type: "text", text, cache_control }];
      const request = { model: "claude-sonnet-4-6", max_tokens: 9, system, cache_control };
      reply = await this.client.messages.create({ ...request, messages: this.history });
    }
    this.history.push({ role: "assistant", content: reply.content });
  }
}`;

for (const { sdk, isBroken } of [
  { sdk: "@anthropic-ai/sdk", isBroken: false },
  { sdk: "@anthropic-ai/sdk", isBroken: true },
  { sdk: "openai", isBroken: false },
]) {
  test(`the manual's recipe ${isBroken ? "fails a broken" : "passes a healthy"} app on ${sdk}`, (context) => {
    const folder = mkdtempSync(join(tmpdir(), "cachemeter-check-"));
    context.after(() => rmSync(folder, { recursive: true }));
    const manual = readFileSync(new URL("../../docs/check.md", import.meta.url), "utf8");
    const recipe = (/```js\n(.*?)```/s.exec(manual)?.[1] ?? "")
      .replace("cachemeter-client", new URL("../src/check/index.ts", import.meta.url).href)
      .replace("@anthropic-ai/sdk", sdk);
    symlinkSync(fileURLToPath(new URL("../node_modules", import.meta.url)), join(folder, "node_modules"));
    writeFileSync(join(folder, "package.json"), '{"type": "module"}');
    writeFileSync(join(folder, "app.js"), APP);
    writeFileSync(join(folder, "cache.test.js"), recipe);

    const env = { BROKEN: isBroken ? "yes" : "" };
    const run = spawnSync(process.execPath, ["--import", "tsx", "cache.test.js"], {
      cwd: folder,
      env,
      encoding: "utf8",
    });
    assert.equal(run.status, isBroken ? 1 : 0, run.stdout + run.stderr);
    assert.match(run.stdout, isBroken ? /Request 2, system\[0\]: .*a UUID differs/ : /pass 1/);
  });
}
