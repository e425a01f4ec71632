// Wraps `node:http` and `node:https`. A request waits for its agent to give it a socket, and keeps what the program
// writes meanwhile. So it is held there until AgentCI has seen its body, and then gets its real socket or a reply.
"use strict";

const { errorMonitor } = require("node:events");
const http = require("node:http");
const { Duplex } = require("node:stream");
const { ask, holdsPlaceholder, mayBeJson, reportFailure, trial } = require("./call.cjs");
const { describe, held } = require("./unwrapped.cjs");

// A program may wait for the socket before it writes.
const LONGEST_WAIT_FOR_BODY_MS = 100;
const DECODERS = { gzip: "createUnzip", deflate: "createUnzip", br: "createBrotliDecompress", zstd: "createZstdDecompress" };

const { addRequest } = http.Agent.prototype;
http.Agent.prototype.addRequest = function (request, options) {
  const connect = () => addRequest.apply(this, arguments);
  if (held.has(request) || !(request instanceof http.ClientRequest)) return connect();
  held.add(request);
  const id = trial.getStore();
  const about = () => describe(request, options?.port);
  const hasBody = request.method === "POST";
  if (!hasBody && !request.getHeader("upgrade") && !holdsPlaceholder(about())) {
    watchForFailure(request, about().url, id);
    return connect();
  }
  (hasBody ? bodyOf(request) : Promise.resolve(null))
    .then(async (body) => {
      const { reply, live } = request.destroyed ? {} : await ask(about(), body, id);
      if (request.destroyed) await live?.end("AbortError");
      if (reply || request.destroyed) return request.onSocket(socketThatAnswers(request, reply));
      if (live) follow(request, live);
      else watchForFailure(request, about().url, id);
      connect();
    })
    .catch((error) => request.onSocket(undefined, error));
};

/** Resolves to all that the program writes, or to null if that is an upload or does not come. */
function bodyOf(request) {
  return new Promise((resolve) => {
    const chunks = [];
    let [size, isHolding] = [0, true];
    const timer = setTimeout(() => setImmediate(release, false), LONGEST_WAIT_FOR_BODY_MS);
    const isUpload = () => !mayBeJson(String(request.getHeader("content-type") ?? ""));

    function release(isWhole) {
      if (!isHolding) return;
      isHolding = false;
      clearTimeout(timer);
      resolve(isWhole ? Buffer.concat(chunks) : null);
    }

    for (const name of ["write", "end"]) {
      const method = request[name];
      request[name] = function (chunk, encoding) {
        const result = method.apply(this, arguments);
        if (!isHolding) return result;
        if (chunk && typeof chunk !== "function") {
          chunks.push(Buffer.from(chunk, typeof encoding === "string" ? encoding : undefined));
          size += chunks.at(-1).length;
        }
        if (name === "end" || size >= Number(request.getHeader("content-length"))) release(true);
        else if (isUpload()) release(false);
        return result || isHolding; // a pipe would wait for "drain", which needs the socket
      };
    }
    queueMicrotask(() => isUpload() && release(false));
  });
}

function socketThatAnswers(request, reply) {
  const socket = new Duplex({ read() {}, write: (_, __, done) => done() });
  for (const name of ["setTimeout", "setNoDelay", "setKeepAlive", "ref", "unref"]) socket[name] = () => socket;
  request.once("socket", () => {
    const headers = Object.entries({ ...reply.headers, connection: "close", "content-length": reply.body.length });
    const lines = [`HTTP/1.1 ${reply.status} ${http.STATUS_CODES[reply.status]}`, ...headers.map((pair) => pair.join(": "))];
    setImmediate(() => socket.push(Buffer.concat([Buffer.from(`${lines.join("\r\n")}\r\n\r\n`), reply.body])));
  });
  return socket;
}

/** Calls `look` before the program's listeners. Node.js drops a response that has no listener, and so must we. */
function onResponse(request, look) {
  request.prependOnceListener("response", (response) => {
    look(response);
    if (!request.listenerCount("response")) response.resume();
  });
}

function watchForFailure(request, url, id) {
  request.once(errorMonitor, () => reportFailure(url, undefined, id));
  onResponse(request, ({ statusCode }) => statusCode >= 400 && reportFailure(url, statusCode, id));
}

/** Passes each chunk of the reply through `live`, between the parser and the program. */
function follow(request, live) {
  let [how, queue] = [null, Promise.resolve()];
  const fail = (error) => live.end(how ?? String(error?.code ?? error?.name ?? "ECONNRESET")).catch(() => {});
  const noteDestroy = (stream, name) => {
    const { destroy } = stream;
    stream.destroy = function () {
      if (!request.socket?.destroyed) how = how ?? name; // the program's doing, and not the connection's
      return destroy.apply(this, arguments);
    };
  };
  noteDestroy(request, "AbortError");
  request.once("timeout", () => (how = "TimeoutError"));
  request.once(errorMonitor, fail).once("close", () => queue.then(fail));
  onResponse(request, (response) => {
    noteDestroy(response.once(errorMonitor, fail), "cancelled");
    live.head(response.statusCode, response.headers);
    const decode = decoderFor(response.headers["content-encoding"]);
    const push = response.push.bind(response);
    let hasFailed = false;
    response.push = (chunk) => {
      const pass = async () => {
        if (hasFailed) return;
        await (chunk ? live.chunk(await decode(chunk)) : live.end("done"));
        push(chunk);
      };
      queue = queue.then(pass).catch((error) => {
        hasFailed = true;
        fail(error);
        response.destroy(error);
      });
      return true;
    };
  });
}

/** Returns a function that decompresses a body chunk by chunk. The program still gets the bytes as they came. */
function decoderFor(encoding) {
  const decoder = DECODERS[encoding] && require("node:zlib")[DECODERS[encoding]]?.();
  if (!decoder) return (chunk) => chunk;
  const decoded = [];
  let fail;
  decoder.on("data", (data) => decoded.push(data)).on("error", (error) => fail(error));
  return (chunk) =>
    new Promise((resolve, reject) => {
      fail = reject;
      decoder.write(chunk, () => setImmediate(() => resolve(Buffer.concat(decoded.splice(0)))));
    });
}
