// Asks a model through the client that the question's first word names. SDKs are loaded only when they are used.
import { appendFileSync } from "node:fs";
import http, { request as namedRequest } from "node:http";
import http2 from "node:http2";
import { Readable } from "node:stream";
import { json, text as readText } from "node:stream/consumers";
import { createBrotliDecompress } from "node:zlib";

const url = `${process.env.OPENAI_BASE_URL}/chat/completions`;
const headers = { "content-type": "application/json", authorization: `Bearer ${process.env.OPENAI_API_KEY}` };
const TOOLS = [{ type: "function", function: { name: "lookup", parameters: { type: "object" } } }];
const user = (content) => [{ role: "user", content }];
const post = (body, more) => ({ method: "POST", headers, body, ...more });

/** The real tool. It leaves a trace, unless the scenario has a mock for it and the agent follows that. */
function lookup({ tool_mocks, context }) {
  const mock = context?.follows && tool_mocks.find(({ name }) => name === "lookup");
  if (mock) return mock.responses[0].result;
  appendFileSync("ran.txt", ".");
  return { status: "shipped" };
}

function viaHttp(write, options = {}, request = http.request) {
  return (body) =>
    new Promise((resolve, reject) => {
      const outgoing = request(url, { method: "POST", headers, ...options }, (response) => {
        const isCompressed = response.headers["content-encoding"] === "br";
        json(isCompressed ? response.on("error", reject).pipe(createBrotliDecompress()) : response).then(resolve, reject);
      });
      write(outgoing.on("error", reject).on("timeout", () => outgoing.destroy()), body);
    });
}

/** Each takes a request's body, and gives the reply's. */
const senders = {
  fetch: async (body) => (await fetch(url, post(body))).json(),
  fetch_request: async (body) => (await fetch(new Request(url, post(body)))).clone().json(),
  fetch_bytes: async (body) => (await fetch(new URL(url), post(new TextEncoder().encode(body)))).json(),
  fetch_impatient: async (body) => (await fetch(url, post(body, { signal: AbortSignal.timeout(300) }))).json(),
  http: viaHttp((request, body) => request.end(body)),
  http_named: viaHttp((request, body) => request.end(body), { agent: false }, namedRequest),
  http_impatient: viaHttp((request, body) => request.end(body), { timeout: 300 }),
  // As axios and node-fetch do.
  http_waiting: viaHttp((request, body) =>
    request.setHeader("content-length", Buffer.byteLength(body)).write(body, () => request.end()),
  ),
  http_piped: viaHttp((request, body) =>
    Readable.from([body.slice(0, -9), body.slice(-9)]).pipe(request.setHeader("content-length", body.length)),
  ),
  // The shim cannot follow these.
  http_on_socket: viaHttp((request, body) => request.once("socket", () => request.end(body))),
  undici: async (body) => (await (await import("undici")).request(url, post(body))).body.json(),
  http2: (body) => {
    const session = http2.connect(process.env.HTTP2_URL).on("error", () => {});
    const stream = session.request({ ":method": "POST", ":path": "/v1/chat/completions", ...headers });
    return json(stream.end(body)).finally(() => session.close());
  },
};

async function toolLoop(send, question, request) {
  for (const messages = user(question); ; ) {
    const { message } = (await send(JSON.stringify({ model: "m", messages, tools: TOOLS }))).choices[0];
    if (!message.tool_calls) return message.content;
    const result = ({ id }) => ({ role: "tool", tool_call_id: id, content: JSON.stringify(lookup(request)) });
    messages.push(message, ...message.tool_calls.map(result));
  }
}

async function vercel(provider, isStreamed, prompt, request) {
  const { generateText, streamText, stepCountIs, tool, jsonSchema } = await import("ai");
  const model = provider === "gateway" ? await gatewayModel() : await providerModel(provider);
  const tools = { lookup: tool({ inputSchema: jsonSchema({ type: "object" }), execute: async () => lookup(request) }) };
  const options = { model, prompt, tools, stopWhen: stepCountIs(3), maxRetries: 0, maxOutputTokens: 99, onError() {} };
  return (await (isStreamed ? streamText : generateText)(options)).text;
}

async function providerModel(name) {
  if (name === "openai") return (await import("@ai-sdk/openai")).openai("m");
  return (await import("@ai-sdk/anthropic")).createAnthropic({ baseURL: process.env.OPENAI_BASE_URL })("m");
}

async function gatewayModel() {
  const { createGateway } = await import("ai");
  return createGateway({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v3/ai`, apiKey: "key" })("maker/m");
}

const openai = async () => new (await import("openai")).default({ maxRetries: 0 }).chat.completions;
const anthropic = async () => new (await import("@anthropic-ai/sdk")).default({ maxRetries: 0 }).messages;
const sdks = {
  openai: async (body) => (await openai()).create(JSON.parse(body)),
  openai_stream: async (body) =>
    (await openai()).stream({ ...JSON.parse(body), stream_options: { include_usage: true } }).finalChatCompletion(),
};

async function claude(method, question, request) {
  for (const messages = user(question); ; ) {
    const tools = [{ name: "lookup", input_schema: { type: "object" } }];
    const asked = (await anthropic())[method]({ model: "m", max_tokens: 99, messages, tools });
    const [block] = (await (asked.finalMessage?.() ?? asked)).content;
    if (block.text) return block.text;
    const result = { type: "tool_result", tool_use_id: block.id, content: JSON.stringify(lookup(request)) };
    messages.push({ role: "assistant", content: [block] }, ...user([result]));
  }
}

const others = {
  anthropic: (...given) => claude("create", ...given),
  anthropic_stream: (...given) => claude("stream", ...given),
  vercel_openai: (...given) => vercel("openai", false, ...given),
  vercel_openai_stream: (...given) => vercel("openai", true, ...given),
  vercel_anthropic: (...given) => vercel("anthropic", false, ...given),
  vercel_anthropic_stream: (...given) => vercel("anthropic", true, ...given),
  vercel_gateway: (...given) => vercel("gateway", false, ...given),
  vercel_gateway_stream: (...given) => vercel("gateway", true, ...given),
  // These two stop reading after the first chunk.
  async fetch_first(question) {
    const response = await fetch(url, post(JSON.stringify({ model: "m", messages: user(question), stream: true })));
    for await (const chunk of response.body) return `${response.url === url} ${Buffer.from(chunk).subarray(0, 5)}`;
  },
  async http_first(question) {
    const body = JSON.stringify({ model: "m", messages: user(question), stream: true });
    const response = await new Promise((resolve) => http.request(url, post(), resolve).end(body));
    for await (const chunk of response) return `true ${chunk.subarray(0, 5)}`;
  },
  models: async () => readText((await fetch(`${process.env.OPENAI_BASE_URL}/models`, { headers })).body),
  nothing: async () => "From a cache.",
};

export function answer(request) {
  const question = request.messages.at(-1).content;
  const [client] = question.split(" ");
  const send = senders[client] ?? sdks[client];
  const answering = send ? toolLoop(send, question, request) : others[client](question, request);
  return answering.catch((error) => `Sorry.${process.env.SAY_WHY ? error.stack : ""}`);
}
