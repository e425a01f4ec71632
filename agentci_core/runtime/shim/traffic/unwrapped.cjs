// Notices requests that the shim cannot follow: undici's own functions, WebSockets, `node:http2`, and `node:http`
// without one of its agents. If one is a model call, the trial is not taken for fully seen.
"use strict";

const diagnostics = require("node:diagnostics_channel");
const http2 = require("node:http2");
const { ask, holdsPlaceholder, trial } = require("./call.cjs");

/** The requests of undici and `node:http` that a wrapper has shown AgentCI already. */
const held = new WeakSet();
const expected = new Set();
const trials = new WeakMap();
let isUndicisOwn = false;

/** Runs `send`, and takes one request that undici then makes to `url` for that one. */
async function expecting(url, send) {
  const { origin, pathname } = new URL(url);
  const entry = { address: origin + pathname };
  expected.add(entry);
  try {
    return await send();
  } finally {
    expected.delete(entry);
  }
}

/** Describes a request of `node:http`. Its path is a whole URL if it goes to a proxy. */
function describe(request, port) {
  const host = request.host.includes(":") && request.host[0] !== "[" ? `[${request.host}]` : request.host;
  const isDefault = !port || Number(port) === (request.protocol === "https:" ? 443 : 80);
  const origin = /^https?:/.test(request.path) ? "" : `${request.protocol}//${host}${isDefault ? "" : `:${port}`}`;
  return { method: request.method, url: origin + request.path, headers: request.getHeaders() };
}

/** Holds back what is written to `stream` until AgentCI has heard of the request, and ends it if that is refused. */
function notice(request, stream, id) {
  const refuse = () => stream.destroy(new Error("AgentCI did not let this request go."));
  if (holdsPlaceholder(request)) refuse();
  else if (request.method !== "POST" && !request.headers.upgrade) return;
  stream.cork();
  ask(request, null, id).then(({ reply }) => (reply ? refuse() : stream.uncork()));
}

diagnostics.subscribe("undici:request:create", ({ request }) => {
  const address = request.origin + request.path.split("?")[0];
  const entry = [...expected].find((each) => each.address === address);
  if (entry && expected.delete(entry)) held.add(request);
  else trials.set(request, trial.getStore());
});

diagnostics.subscribe("undici:client:sendHeaders", ({ request, headers, socket }) => {
  if (headers.includes(" HTTP/1.1\r\n")) {
    const { method, origin, path, upgrade } = request;
    const about = { method, url: origin + path, headers: { upgrade, all: headers + request.headers } };
    if (!held.has(request)) notice(about, socket, trials.get(request));
  } else {
    isUndicisOwn = held.has(request); // it goes on to `session.request`, below
    queueMicrotask(() => (isUndicisOwn = false));
  }
});

diagnostics.subscribe("http.client.request.start", ({ request }) => {
  if (!held.has(request)) notice(describe(request), request.socket ?? request);
});

const { connect } = http2;
http2.connect = Object.assign(function (authority) {
  const session = connect.apply(this, arguments);
  const { request } = session;
  session.request = function (headers = {}) {
    const url = new URL(headers[":path"] ?? "/", String(authority.href ?? authority)).href;
    const stream = request.apply(this, arguments);
    if (!isUndicisOwn) notice({ method: headers[":method"] ?? "GET", url, headers }, stream);
    return stream;
  };
  return session;
}, connect);

module.exports = { describe, expecting, held };
