// What wrapping adds to a call with a 14,000-token prompt: `npm run bench`.
// The SDK gets its answer from memory, so that the network's jitter does not hide the difference. The records go to a
// receiver in another process, and each round ends with a flush, so the CPU time includes hashing and sending.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { loadavg } from "node:os";
import Anthropic from "@anthropic-ai/sdk";
import { Meter, withCacheMarkers } from "cachemeter-client";

const WARM_UP_ROUNDS = 4;
const ROUNDS = 20;
const CALLS = 100;
const WORDS = "the quick brown fox jumps over a lazy dog. ";
const ANSWER = JSON.stringify({ id: "msg", type: "message", model: "m", content: [], usage: { input_tokens: 1 } });
const RECEIVER = `
  const answer = (request, response) => request.resume().on("end", () => response.end('{"rejected": []}'));
  require("node:http").createServer(answer).listen(0, "127.0.0.1", function () { console.log(String(this.address().port)); });
  process.stdin.resume().on("end", process.exit);`;

// About 4 characters a token: 6,800 tokens of tools, 4,200 of system prompt, 2,100 of memory, 900 of history.
const REQUEST = withCacheMarkers(
  {
    model: "claude-sonnet-4-6",
    max_tokens: 10,
    tools: Array.from({ length: 20 }, (_, n) => ({
      name: `t${n}`,
      description: WORDS.repeat(30),
      input_schema: { type: "object" },
    })),
    system: WORDS.repeat(390),
    messages: Array.from({ length: 9 }, (_, n) => ({ role: n % 2 ? "assistant" : "user", content: WORDS.repeat(9) })),
  },
  { memory: WORDS.repeat(195), history: true },
);

function newClient() {
  const fetch = async () => new Response(ANSWER, { headers: { "Content-Type": "application/json" } });
  return new Anthropic({ apiKey: "none", fetch });
}

function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];
}

async function playRound(client, meter) {
  const times = [];
  const before = process.cpuUsage();
  for (let call = 0; call < CALLS; call += 1) {
    const began = performance.now();
    await client.messages.create(REQUEST);
    await new Promise(setImmediate); // so that the work which follows a call is counted with it
    times.push(performance.now() - began);
  }
  await meter.flush();
  const { user, system } = process.cpuUsage(before);
  return { time: median(times), cpu: (user + system) / 1000 / CALLS };
}

const receiver = spawn(process.execPath, ["-e", RECEIVER]);
const [port] = await once(receiver.stdout, "data");
const meter = new Meter({ url: `http://127.0.0.1:${Number(port)}`, key: "key" });
const clients = { bare: newClient(), wrapped: meter.wrap(newClient()) };
const rounds = { bare: [], wrapped: [] };
for (let round = 0; round < WARM_UP_ROUNDS + ROUNDS; round += 1) {
  for (const [name, client] of Object.entries(clients)) {
    rounds[name].push(await playRound(client, meter));
  }
}
receiver.stdin.end();

for (const measure of ["time", "cpu"]) {
  const [bare, wrapped] = Object.values(rounds).map((all) =>
    median(all.slice(WARM_UP_ROUNDS).map((one) => one[measure])),
  );
  const added = `${(wrapped / bare).toFixed(2)}×, ${(wrapped - bare).toFixed(2)} ms added`;
  console.log(`${measure}: bare ${bare.toFixed(2)} ms, wrapped ${wrapped.toFixed(2)} ms: ${added}`);
}
console.log(`dropped: ${meter.dropped}, load: ${loadavg()[0].toFixed(1)}, Node ${process.version}`);
