// Logs what a Node.js process of the base commit's agent opens, runs and connects to, as ../auditing.py does for
// Python. AgentCI loads it with `--require` in NODE_OPTIONS.
"use strict";

const childProcess = require("node:child_process");
const diagnostics = require("node:diagnostics_channel");
const fs = require("node:fs");
const modules = require("node:module");
const net = require("node:net");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const LOG_VARIABLE = "AGENTCI_LOG_OPENS_TO";
const SHIM_VARIABLES = [LOG_VARIABLE, "PYTHONPATH", "NODE_OPTIONS"];
const MODEL_PATH = /(\/chat\/completions|\/v1\/(completions|embeddings|messages|responses)|[gG]enerateContent)($|\?)/;
const shimEnviron = Object.entries(process.env).filter(([name]) => SHIM_VARIABLES.includes(name));
const { statSync, writeSync } = fs;
const realpath = fs.realpathSync.native;
const log = fs.openSync(process.env[LOG_VARIABLE], "a");

function write(...record) {
  writeSync(log, `${JSON.stringify(record)}\n`);
}

/** Makes `owner[name]` call `look` with its arguments first. An error in `look` is left for the call to raise. */
function before(owner, name, look) {
  owner[name] = new Proxy(owner[name], {
    apply(original, self, args) {
      try {
        look.apply(self, args);
      } catch {}
      return Reflect.apply(original, self, args);
    },
  });
}

function logFile(kind, given) {
  if (!(typeof given === "string" || given instanceof URL || Buffer.isBuffer(given))) return;
  const file = path.resolve(given instanceof URL ? fileURLToPath(given) : String(given));
  const status = statSync(file, { bigint: true, throwIfNoEntry: false });
  if (!status) write(kind, path.join(realpath(path.dirname(file)), path.basename(file)), null, process.pid);
  else if (status.isFile()) write(kind, realpath(file), Number(status.ctimeNs), process.pid);
}

function kindOf(flags) {
  if (typeof flags !== "string") return flags & (fs.constants.O_TRUNC | fs.constants.O_EXCL) ? "write" : "read";
  return flags.startsWith("w") ? "write" : flags === "a+" ? "update" : flags.startsWith("a") ? "append" : "read";
}

function logCopy(source, target) {
  logFile("read", source);
  logFile("write", target);
}

function logRun(words, folder, environ) {
  const variables = Object.fromEntries([...SHIM_VARIABLES, "PATH"].map((name) => [name, environ[name] ?? ""]));
  write("run", words, realpath(folder ?? "."), variables);
}

function logBlockingRun(words, { cwd, env = process.env, shell } = {}) {
  logRun(shell ? ["sh", "-c", words.join(" ")] : words, cwd, env);
}

const fileFunctions = {
  open: (file, flags) => logFile(kindOf(flags), file),
  readFile: (file) => logFile("read", file),
  writeFile: (file, _, options) => logFile(kindOf(options?.flag ?? "w"), file),
  appendFile: (file) => logFile("append", file),
  copyFile: logCopy,
  rename: logCopy,
};
for (const [name, look] of Object.entries(fileFunctions)) {
  before(fs, name, look);
  before(fs, `${name}Sync`, look);
  before(fs.promises, name, look);
}
// Newer versions load ES modules without the functions above.
modules.registerHooks?.({
  load(url, context, next) {
    if (url.startsWith("file:")) logFile("read", new URL(url));
    return next(url, context);
  },
});

before(childProcess.ChildProcess.prototype, "spawn", ({ args, cwd, envPairs }) => {
  const environ = Object.fromEntries(envPairs.map((pair) => pair.split(/=(.*)/s, 2)));
  // MCP clients, among others, give a child a short list of variables. It must still load the shim.
  for (const [name, value] of environ[LOG_VARIABLE] ? [] : shimEnviron) {
    if (!(name in environ)) envPairs.push(`${name}=${(environ[name] = value)}`);
  }
  logRun(args, cwd, environ);
});
before(childProcess, "execSync", (command, options) => logBlockingRun([command], { ...options, shell: true }));
for (const name of ["spawnSync", "execFileSync"]) {
  before(childProcess, name, (program, args, options) =>
    Array.isArray(args) ? logBlockingRun([program, ...args], options) : logBlockingRun([program], args),
  );
}

before(net.Server.prototype, "listen", function () {
  this.prependOnceListener("listening", () => write("listen", this.address()?.port ?? this.address()));
});
before(net.Socket.prototype, "connect", (first, host) => {
  const target = Array.isArray(first) ? first[0] : first;
  if (target.path && target.path === process.env.AGENTCI_NODE_CALLS) return; // AgentCI itself
  if (target.path) write("connect", null, target.path);
  else if (target.port) write("connect", target.host ?? "localhost", Number(target.port));
  else if (Number(target)) write("connect", typeof host === "string" ? host : "localhost", Number(target));
  else write("connect", null, target);
});
diagnostics.subscribe("undici:request:create", ({ request }) => {
  if (MODEL_PATH.test(request.path)) write("model", Number(new URL(request.origin).port));
});

modules.syncBuiltinESMExports();
write("process", process.pid, null, path.dirname(path.dirname(process.execPath)));
