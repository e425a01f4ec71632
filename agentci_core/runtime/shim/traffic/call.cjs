// Carries one request and its reply to AgentCI, and names the trial whose request a server is handling.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { closeSync, constants, openSync, writeSync } = require("node:fs");
const net = require("node:net");

const SOCKET = process.env.AGENTCI_NODE_CALLS;
let log = process.env.AGENTCI_LOG_TRAFFIC_TO;
const PLACEHOLDER = "agentci-placeholder-";
const EMPTY = Buffer.alloc(0);
const trial = new AsyncLocalStorage();
const idle = new Set();

const { emit } = net.Server.prototype;
net.Server.prototype.emit = function (event, request, ...more) {
  const id = event === "request" && request?.headers?.["x-agentci-trial"];
  if (!id) return emit.apply(this, arguments);
  // The parser emits the events of a request's body, outside the handler's context.
  request.emit = trial.run.bind(trial, id, request.emit.bind(request));
  return trial.run(id, () => emit.call(this, event, request, ...more));
};

/** Logs that this process is `hooked`, or that it is `blind` to some call, as ../../traffic/log.py does. */
function mark(kind) {
  try {
    const file = openSync(log, constants.O_WRONLY | constants.O_APPEND);
    writeSync(file, `{"kind": "${kind}"}\n`);
    closeSync(file);
  } catch {} // the run is over
}

/** Makes this process and its children a program of their own, as each worker of a test runner is. */
function useLog(path) {
  log = process.env.AGENTCI_LOG_TRAFFIC_TO = path;
  mark("hooked");
}

function holdsPlaceholder({ url, headers }, body = EMPTY) {
  return `${url} ${Object.values(headers)}`.includes(PLACEHOLDER) || body.includes(PLACEHOLDER);
}

/** A connection to AgentCI, which carries one call at a time. */
class Connection {
  #socket = net.connect(SOCKET);
  #received = [];
  #missing = 0;
  #answer = () => {};

  static take() {
    const [connection = new Connection()] = idle;
    idle.delete(connection);
    connection.#socket.ref();
    return connection;
  }

  constructor() {
    this.#socket.on("data", (data) => this.#read(data));
    this.#socket.on("error", () => {}); // "close" follows
    this.#socket.on("close", () => {
      idle.delete(this);
      this.#answer(null);
    });
  }

  /** Resolves once the system has the bytes, so that AgentCI gets them even if this process then exits. */
  tell(message, body = EMPTY) {
    const head = Buffer.from(`${JSON.stringify({ ...message, size: body.length })}\n`);
    return new Promise((resolve) => this.#socket.write(Buffer.concat([head, body]), resolve));
  }

  /** Resolves to AgentCI's answer, or to null if it cannot be reached. */
  ask(message, body) {
    return new Promise((resolve) => {
      this.#answer = resolve;
      if (this.#socket.destroyed) resolve(null);
      else this.tell(message, body);
    });
  }

  release() {
    if (!this.#socket.unref().destroyed) idle.add(this);
  }

  #read(data) {
    this.#received.push(data);
    if ((this.#missing -= data.length) > 0) return;
    const all = Buffer.concat(this.#received);
    const start = all.indexOf("\n") + 1;
    const message = start && JSON.parse(all.subarray(0, start));
    if (!message || (this.#missing = start + message.size - all.length) > 0) return;
    this.#received = [];
    this.#answer({ ...message, body: all.subarray(start) });
  }
}

/** A model call that goes to its provider. Pass each part of the reply through it, before the program gets that. */
class LiveCall {
  #connection;
  #isScreened;
  #last = Promise.resolve();

  constructor(connection, isScreened) {
    this.#connection = connection;
    this.#isScreened = isScreened;
  }

  head(status, headers) {
    this.#connection?.tell({ type: "head", status, headers });
  }

  /** Rejects if the program must not get this chunk. */
  chunk(bytes) {
    return this.#pass(this.#connection, { type: "chunk" }, bytes);
  }

  /** `how` is "done", "cancelled", or the name of an error. Rejects if the program must not see the reply end. */
  async end(how) {
    const connection = this.#connection;
    this.#connection = null;
    await this.#pass(connection, { type: "end", how }).finally(() => connection?.release());
  }

  #pass(connection, message, bytes) {
    if (!this.#isScreened) return connection?.tell(message, bytes) ?? Promise.resolve();
    // One at a time, since an abort may come while a chunk is being screened.
    const passing = this.#last.then(async () => {
      const { stop } = (await connection?.ask(message, bytes)) ?? { stop: "The call has ended." };
      if (stop) throw new Error(stop);
    });
    this.#last = passing.catch(() => {});
    return passing;
  }
}

/**
 * Asks what to do with a request, which has a `method`, a `url` and `headers`. A null `body` means that the shim can
 * neither read nor answer it. Resolves to `{reply}` to answer it, `{live}` to send and follow it, or `{}` to send it.
 */
async function ask(request, body, id = trial.getStore()) {
  const connection = Connection.take();
  const question = { type: "ask", program: log, trial: id, ...request, whole: Boolean(body) };
  const answer = await connection.ask(question, body ?? EMPTY);
  if (answer?.follow) return { live: new LiveCall(connection, answer.screened) };
  connection.release();
  if (answer?.status) return { reply: answer };
  if (answer?.follow === false) return {};
  mark("blind");
  const mustNotGo = holdsPlaceholder(request, body ?? EMPTY);
  return mustNotGo ? { reply: { status: 400, headers: {}, body: Buffer.from("AgentCI cannot be reached.") } } : {};
}

/** Reports that a request which is no model call failed, so that its error is not taken for a provider's. */
async function reportFailure(url, status, id = trial.getStore()) {
  const connection = Connection.take();
  await connection.tell({ type: "failed", url, status, program: log, trial: id });
  connection.release();
}

/** Tells whether a body of this type may be a model call's. Any other may be an upload, which is not held back. */
function mayBeJson(type = "") {
  return /^$|json\b(?<!ndjson)|^text\/plain/i.test(type);
}

module.exports = { EMPTY, ask, holdsPlaceholder, mark, mayBeJson, reportFailure, trial, useLog };
