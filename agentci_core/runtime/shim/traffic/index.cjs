// Shows AgentCI the model calls of a Node.js process. AgentCI loads it with `--require` in NODE_OPTIONS.
// It only carries bytes: agents/carried/node_server.py has the protocol, and decides what they mean.
"use strict";

// Bun and Deno may read NODE_OPTIONS too. Like an older Node.js, they are left to the gateway.
const isSupported = parseInt(process.versions.node) >= 18 && !process.versions.bun && !process.versions.deno;

if (isSupported && process.env.AGENTCI_NODE_CALLS) {
  require("./children.cjs");
  require("./fetch.cjs");
  require("./http.cjs");
  require("./unwrapped.cjs");
  require("node:module").syncBuiltinESMExports();
  require("./call.cjs").mark("hooked");
}
