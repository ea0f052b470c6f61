/** What the mock provider answers. It calls the request's first tool until the request has a tool's result. */

// biome-ignore lint/suspicious/noExplicitAny: tests read JSON of many shapes, and a wrong guess fails the test
export type Loose = any;

export const CLAUDE = "claude-sonnet-4-6";
export const GPT = "gpt-5.6-sol";
// In every prompt and reply, so that tests can look for it in what is sent.
export const PRIVATE = "PRIVATE";
export const TEXT = `{"reply":"${PRIVATE}"}`;
export const CLAUDE_USAGE = {
  input_tokens: 11,
  cache_read_input_tokens: 2000,
  cache_creation_input_tokens: 300,
  output_tokens: 40,
};
export const CHAT_USAGE = {
  prompt_tokens: 2011,
  completion_tokens: 40,
  prompt_tokens_details: { cached_tokens: 2000 },
};
export const RESPONSES_USAGE = { input_tokens: 2011, output_tokens: 40, input_tokens_details: { cached_tokens: 2000 } };

interface Reply {
  whole: Loose;
  events: Loose[];
}

export function replyTo(path: string, request: Loose, number: number): Reply {
  const hasResult = /"tool_result"|"role":"tool"/.test(JSON.stringify(request));
  const [first] = hasResult ? [] : (request.tools ?? []);
  const tool = first?.name ?? first?.function.name;
  if (path.includes("/messages")) {
    return message(number, tool);
  }
  return path.includes("/chat/") ? completion(number, tool, request) : response(number);
}

function message(number: number, tool: string | undefined): Reply {
  const block = tool ? { type: "tool_use", id: "toolu_1", name: tool, input: {} } : { type: "text", text: TEXT };
  const delta = tool ? { type: "input_json_delta", partial_json: "{}" } : { type: "text_delta", text: TEXT };
  const stop = { stop_reason: tool ? "tool_use" : "end_turn", stop_sequence: null };
  const head = { id: `msg_${number}`, type: "message", role: "assistant", model: CLAUDE };
  const opening = { ...head, content: [], stop_reason: null, usage: { ...CLAUDE_USAGE, output_tokens: 1 } };
  const events = [
    { type: "message_start", message: opening },
    { type: "content_block_start", index: 0, content_block: tool ? block : { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: stop, usage: { output_tokens: 40 } },
    { type: "message_stop" },
  ];
  return { whole: { ...head, content: [block], ...stop, usage: CLAUDE_USAGE }, events };
}

function completion(number: number, tool: string | undefined, request: Loose): Reply {
  const call = { index: 0, id: "call_1", type: "function", function: { name: tool, arguments: "{}" } };
  const said = tool ? { role: "assistant", content: null, tool_calls: [call] } : { role: "assistant", content: TEXT };
  const finish_reason = tool ? "tool_calls" : "stop";
  const head = { id: `chatcmpl-${number}`, object: "chat.completion.chunk", created: 1798000000, model: GPT };
  const events: Loose[] = [
    { ...head, choices: [{ index: 0, delta: said, finish_reason: null }] },
    { ...head, choices: [{ index: 0, delta: {}, finish_reason }] },
  ];
  if (request.stream_options?.include_usage) {
    events.push({ ...head, choices: [], usage: CHAT_USAGE });
  }
  const choices = [{ index: 0, message: said, finish_reason }];
  return { whole: { ...head, object: "chat.completion", choices, usage: CHAT_USAGE }, events };
}

function response(number: number): Reply {
  const content = [{ type: "output_text", text: TEXT, annotations: [] }];
  const output = [{ type: "message", id: "msg_1", role: "assistant", status: "completed", content }];
  const head = { id: `resp_${number}`, object: "response", created_at: 1798000000, model: GPT, instructions: PRIVATE };
  const whole = { ...head, status: "completed", output, usage: RESPONSES_USAGE };
  const events = [
    { type: "response.created", sequence_number: 0, response: { ...head, status: "in_progress", output: [] } },
    { type: "response.completed", sequence_number: 1, response: whole },
  ];
  return { whole, events };
}
