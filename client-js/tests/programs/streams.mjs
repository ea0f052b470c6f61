// Lets go of two streams without closing them. One is collected, and the other is still open when the script ends.
import { setTimeout } from "node:timers/promises";
import Anthropic from "@anthropic-ai/sdk";
import { Meter } from "cachemeter-client";

const meter = new Meter();
const client = meter.wrap(new Anthropic({ apiKey: "none" }));
const request = { model: "m", max_tokens: 9, messages: [], stream: true };

async function readOneEvent(user) {
  const stream = await meter.context({ user }, () => client.messages.create(request));
  const [branch] = stream.tee();
  for await (const _ of branch) break;
  return branch;
}

globalThis.kept = await readOneEvent("kept");
await readOneEvent("collected").then(() => undefined);
for (let round = 0; round < 5; round += 1) {
  await setTimeout(10);
  globalThis.gc();
}
meter.keepWarm(client, { maxPings: 1 });
await client.messages.create({ ...request, stream: false, cache_control: { type: "ephemeral" } });
