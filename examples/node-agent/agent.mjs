// Reads AgentCI's request from standard input, and prints the answer. Needs Node.js 18 and no package.
import { readFileSync } from "node:fs";
import { withMocks } from "./mocks.mjs";
import { tools } from "./tools.mjs";

const BASE_URL = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";
const MODEL = process.env.AGENT_MODEL ?? "gpt-6-luna";
const MAX_STEPS = 8;
// These exit codes tell AgentCI that the provider failed, and not the agent.
const TRY_AGAIN = 75;
const KEY_REFUSED = 77;

function quit(code, why) {
  console.error(why);
  process.exit(code);
}

async function complete(messages) {
  const offered = Object.entries(tools).map(([name, { description, properties }]) => ({
    type: "function",
    function: { name, description, parameters: { type: "object", properties, required: Object.keys(properties) } },
  }));
  const response = await fetch(`${BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
    // On Chat Completions, this model takes tools only without reasoning.
    body: JSON.stringify({ model: MODEL, messages, tools: offered, reasoning_effort: "none" }),
  }).catch((error) => quit(TRY_AGAIN, `The model cannot be reached: ${error.cause ?? error}`));
  if (response.ok) return (await response.json()).choices[0].message;
  const { status } = response;
  const code = status === 429 || status >= 500 ? TRY_AGAIN : [401, 403].includes(status) ? KEY_REFUSED : 1;
  quit(code, `The model gave HTTP ${status}: ${await response.text()}`);
}

async function answer(request) {
  const runTool = withMocks(request.tool_mocks, async (name, args) => tools[name].run(args));
  const messages = [{ role: "system", content: readFileSync("prompt.txt", "utf8") }, ...request.messages];
  const calls = [];
  for (let step = 0; step < MAX_STEPS; step++) {
    const message = await complete(messages);
    if (!message.tool_calls?.length) return { response: message.content, tool_calls: calls };
    messages.push(message);
    for (const { id, function: call } of message.tool_calls) {
      const args = JSON.parse(call.arguments);
      const result = await runTool(call.name, args).catch((error) => ({ error: error.message }));
      calls.push({ name: call.name, arguments: args, result });
      messages.push({ role: "tool", tool_call_id: id, content: JSON.stringify(result) });
    }
  }
  return { response: "Sorry, I could not finish that.", tool_calls: calls };
}

console.log(JSON.stringify(await answer(JSON.parse(readFileSync(0, "utf8")))));
