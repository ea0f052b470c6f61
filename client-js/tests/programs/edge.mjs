// Runs the client where there is nothing of Node: only fetch, Web Crypto and the few globals that come with them.
import { readFileSync } from "node:fs";
import { createContext, SourceTextModule } from "node:vm";
import Anthropic from "@anthropic-ai/sdk";

const web = { fetch, crypto, console, setTimeout, clearTimeout, btoa, AbortController, TextEncoder, Headers };
const context = createContext(web);
const modules = new Map();

function load(url) {
  if (!modules.has(url)) {
    modules.set(url, new SourceTextModule(readFileSync(new URL(url), "utf8"), { context, identifier: url }));
  }
  return modules.get(url);
}

const entry = load(new URL("node_modules/cachemeter-client/dist/esm/index.js", import.meta.url).href);
await entry.link((specifier, { identifier }) => load(new URL(specifier, identifier).href));
await entry.evaluate();

const meter = new entry.namespace.Meter({ url: process.env.CACHEMETER_URL, key: "key" });
const client = meter.wrap(new Anthropic({ apiKey: "none" }));
const ask = () => client.messages.create({ model: "m", max_tokens: 9, messages: [{ role: "user", content: "Hi" }] });
await Promise.all([
  meter.context({ user: "waits" }, () => Promise.resolve().then(ask)),
  meter.context({ user: "at once" }, ask),
  ask(),
]);
console.log(await meter.flush());
