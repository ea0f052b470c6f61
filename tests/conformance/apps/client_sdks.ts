// The providers' own SDKs, through the JavaScript client's `wrap`.
import { AnthropicBedrock } from "@anthropic-ai/bedrock-sdk";
import Anthropic from "@anthropic-ai/sdk";
import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";
import OpenAI from "openai";
import { type App, BEDROCK_CLAUDE, CLAUDE, GPT, MARKER, play, QUESTION, STEPS } from "./client_playing.js";

const NO_ARGUMENTS = { type: "object", properties: {} } as const;
const FUNCTION = { name: "look_up", description: "Finds the order.", parameters: NO_ARGUMENTS };

async function messagesLoop(
  app: App,
  client: { messages: Pick<Anthropic.Messages, "create" | "stream"> },
  model: string,
) {
  app.meter.wrap(client);
  const messages: Anthropic.MessageParam[] = [{ role: "user", content: QUESTION }];
  const tools = [{ name: "look_up", input_schema: NO_ARGUMENTS }];
  for (let step = 0; step < STEPS; step += 1) {
    const system = [{ type: "text" as const, text: app.instructions(), cache_control: MARKER }];
    const request = { model, max_tokens: 8000, tools, system, messages };
    const { content } = await (app.isStreamed
      ? client.messages.stream(request).finalMessage()
      : client.messages.create(request));
    messages.push({ role: "assistant", content });
    for (const block of content.filter((block) => block.type === "tool_use")) {
      messages.push({ role: "user", content: [{ type: "tool_result", tool_use_id: block.id, content: "shipped" }] });
    }
  }
}

async function chatLoop(app: App) {
  const { completions } = app.meter.wrap(new OpenAI({ baseURL: `${app.url}/v1` })).chat;
  const turns: OpenAI.ChatCompletionMessageParam[] = [{ role: "user", content: QUESTION }];
  for (let step = 0; step < STEPS; step += 1) {
    const messages = [{ role: "system" as const, content: app.instructions() }, ...turns];
    const request = { model: GPT, messages, tools: [{ type: "function" as const, function: FUNCTION }] };
    const { choices } = await (app.isStreamed
      ? completions.stream(request).finalChatCompletion()
      : completions.create(request));
    turns.push(choices[0].message);
    for (const call of choices[0].message.tool_calls ?? []) {
      turns.push({ role: "tool", tool_call_id: call.id, content: "shipped" });
    }
  }
}

async function responsesLoop(app: App) {
  const { responses } = app.meter.wrap(new OpenAI({ baseURL: `${app.url}/v1` }));
  const input: OpenAI.Responses.ResponseInput = [{ role: "user", content: QUESTION }];
  const tools = [{ type: "function" as const, strict: false, ...FUNCTION }];
  for (let step = 0; step < STEPS; step += 1) {
    const request = {
      model: GPT,
      instructions: app.instructions(),
      input,
      tools,
      prompt_cache_options: { ttl: "12h" as const },
    };
    const { output } = await (app.isStreamed ? responses.stream(request).finalResponse() : responses.create(request));
    for (const item of output) {
      if (item.type === "function_call") {
        input.push(item, { type: "function_call_output", call_id: item.call_id, output: "shipped" });
      }
    }
  }
}

// Without credentials of its own, the Vertex client would look for the machine's.
const authClient = { getRequestHeaders: async () => new Headers() } as never;

await play({
  claude: (app) => messagesLoop(app, new Anthropic({ baseURL: app.url }), CLAUDE),
  claude_on_vertex: (app) =>
    messagesLoop(
      app,
      new AnthropicVertex({ baseURL: app.url, region: "us-east5", projectId: "shop", authClient }),
      CLAUDE,
    ),
  claude_on_bedrock: (app) =>
    messagesLoop(app, new AnthropicBedrock({ baseURL: app.url, apiKey: "none" }), BEDROCK_CLAUDE),
  openai_chat: chatLoop,
  openai_responses: responsesLoop,
});
