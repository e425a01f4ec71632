// Adds AgentCI's reporter or test runner to the command line of vitest or jest, whichever script has started it.
// AgentCI loads it with `--require` in NODE_OPTIONS. agents/runners/protocol.py describes the messages.
"use strict";

const { realpathSync } = require("node:fs");
const { join } = require("node:path");

const OPTIONS = [
  [/\/vitest\/vitest\.mjs$/, [`--reporter=${join(__dirname, "vitest-reporter.mjs")}`, "--bail=0"]],
  [/\/jest(-cli)?\/bin\/jest\.js$/, [`--testRunner=${join(__dirname, "jest.cjs")}`, "--bail=0", "--testLocationInResults"]],
];

function script() {
  try {
    return realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}

const [, options] = (process.env.AGENTCI_TESTS && OPTIONS.find(([name]) => name.test(script()))) || [];
if (options) {
  // Under another name, the runner's workers find it, and a test that itself starts a runner does not.
  process.env.AGENTCI_TESTS_FOR_WORKERS = process.env.AGENTCI_TESTS;
  delete process.env.AGENTCI_TESTS;
  process.env.AGENTCI_RUNNER = script();
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}
