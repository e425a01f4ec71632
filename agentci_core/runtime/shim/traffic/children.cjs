// Gives this process the real base URLs in place of the gateway's, and its children the gateway's again.
// ../../endpoints.py does the same for Python, and says why.
"use strict";

const RUNS_ELSEWHERE = /\b(docker|podman|nerdctl|kubectl|ssh)\b/;

const variables = process.env.AGENTCI_GATEWAY?.split("\n").map((line) => line.split("\t")) ?? [];

for (const [name, gateway, real] of variables) {
  if (process.env[name] !== gateway) continue;
  if (real === undefined) delete process.env[name];
  else process.env[name] = real;
}

/** Returns a child's variables. */
function environFor(words, environ) {
  if (!environ.AGENTCI_GATEWAY || RUNS_ELSEWHERE.test(words.join(" "))) return environ;
  const unchanged = variables.filter(([variable, , real]) => environ[variable] === real);
  return { ...environ, ...Object.fromEntries(unchanged) };
}

if (variables.length) {
  const childProcess = require("node:child_process");
  const { spawn } = childProcess.ChildProcess.prototype;
  childProcess.ChildProcess.prototype.spawn = function (options) {
    const given = Object.fromEntries((options.envPairs ?? []).map((pair) => pair.split(/=(.*)/s, 2)));
    const envPairs = Object.entries(environFor(options.args ?? [], given)).map((pair) => pair.join("="));
    return spawn.call(this, { ...options, envPairs });
  };
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    const run = childProcess[name];
    childProcess[name] = (program, ...more) => {
      const args = more.filter(Array.isArray);
      const options = more.find((each) => each && !Array.isArray(each));
      const env = environFor([program, ...args.flat()], options?.env ?? process.env);
      return run(program, ...args, { ...options, env });
    };
  }
}
