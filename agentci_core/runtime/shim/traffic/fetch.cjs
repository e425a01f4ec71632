// Wraps the global `fetch`. A request that AgentCI lets go is sent by the original, with the program's own arguments.
"use strict";

const { EMPTY, ask, holdsPlaceholder, mayBeJson, reportFailure } = require("./call.cjs");
const { expecting } = require("./unwrapped.cjs");

const original = globalThis.fetch;
if (original) globalThis.fetch = fetch;

async function fetch(input, init) {
  const send = () => original.apply(globalThis, arguments);
  const request = describe(input, init);
  if (!request) return send();
  const signal = init?.signal ?? input.signal;
  const mustAsk = (request.method === "POST" || holdsPlaceholder(request)) && !signal?.aborted;
  const body = mustAsk && (await bodyOf(input, init, request));
  const { reply, live } = body ? await ask(request, body) : {};
  if (reply) {
    signal?.throwIfAborted();
    return like({ url: request.url, redirected: false, type: "basic" }, new Response(reply.body, reply));
  }
  let response;
  try {
    response = await (body ? expecting(request.url, send) : send());
  } catch (error) {
    if (live) await live.end(nameOf(error, signal)).catch(() => {});
    else if (!signal?.aborted) await reportFailure(request.url);
    throw error;
  }
  if (live) return follow(response, live, signal);
  if (response.status >= 400) await reportFailure(request.url, response.status);
  return response;
}

/** Returns null for arguments that are wrong, or that name no server. The original then says why. */
function describe(input, init) {
  try {
    const url = new URL(input.url ?? input);
    const headers = Object.fromEntries(new Headers(init?.headers ?? input.headers));
    const method = (init?.method ?? input.method ?? "GET").toUpperCase();
    return url.protocol.startsWith("http") ? { method, url: url.href, headers } : null;
  } catch {
    return null;
  }
}

/** Copies the body, and leaves the program's to be sent. Returns null for a form or a stream. */
async function bodyOf(input, init, { headers }) {
  const body = init?.body;
  if (typeof body === "string") return Buffer.from(body);
  if (ArrayBuffer.isView(body)) return Buffer.from(body.buffer, body.byteOffset, body.byteLength);
  if (body instanceof ArrayBuffer) return Buffer.from(body);
  if (!(body ?? input.body)) return EMPTY;
  const whole = body ?? (input.bodyUsed ? null : input);
  if (!whole?.arrayBuffer || !mayBeJson(headers["content-type"])) return null;
  return Buffer.from(await (whole.clone?.() ?? whole).arrayBuffer());
}

/** Passes the reply on as it arrives. It reads ahead of the program, so that a silence is the provider's own. */
async function follow(response, live, signal) {
  live.head(response.status, Object.fromEntries(response.headers));
  if (!response.body) return live.end("done").then(() => response);
  const reader = response.body.getReader();
  const end = (how, reason) => Promise.allSettled([live.end(how), reader.cancel(reason)]);

  async function pump(controller) {
    try {
      for (let read; !(read = await reader.read()).done; ) {
        await live.chunk(read.value);
        if (read.value.length) controller.enqueue(new Uint8Array(read.value)); // a copy, since it is given away
      }
      await live.end("done");
      controller.close();
      controller.byobRequest?.respond(0);
    } catch (error) {
      await end(nameOf(error, signal));
      controller.error(error);
    }
  }

  const source = { type: "bytes", start: (each) => void pump(each), cancel: (reason) => end("cancelled", reason) };
  return like(response, new Response(new ReadableStream(source), response));
}

/** Gives a response the properties that its constructor does not take. */
function like({ url, redirected, type }, response) {
  const clone = () => like(response, Object.getPrototypeOf(response).clone.call(response));
  const properties = Object.entries({ url, redirected, type, clone });
  for (const [name, value] of properties) Object.defineProperty(response, name, { value, configurable: true });
  return response;
}

function nameOf(error, signal) {
  if (signal?.aborted) return signal.reason?.name === "TimeoutError" ? "TimeoutError" : "AbortError";
  return String(error?.cause?.code ?? error?.name);
}
