// Carries the messages of one process of vitest or jest to AgentCI.
"use strict";

const { readFileSync } = require("node:fs");
const net = require("node:net");
const { relative } = require("node:path");
const { createInterface } = require("node:readline");

const settings = JSON.parse(readFileSync(process.env.AGENTCI_TESTS_FOR_WORKERS, "utf8"));
const traffic = process.env.AGENTCI_NODE_CALLS && require("../traffic/call.cjs");
const waiting = [];
const socket = net.connect(settings.socket).unref();
createInterface({ input: socket }).on("line", (line) => {
  waiting.shift()(JSON.parse(line));
  if (!waiting.length) socket.unref();
});

function ask(type, fields) {
  socket.ref().write(`${JSON.stringify({ type, ...fields })}\n`);
  return new Promise((resolve) => waiting.push(resolve));
}

/** Resolves once this process has a traffic log of its own. */
const ready = ask("hello").then(({ log }) => log && traffic.useLog(log));

/** The ids of the tests to run, or null if the tests are only to be listed. */
const wanted = settings.wanted && new Set(settings.wanted);

function fileId(project, file) {
  return `${project ? `[${project}] ` : ""}${relative(settings.root, file)}`;
}

/** Gives the ids of a file's tests from each one's titles, and numbers those that share them. */
function testIds(project, file, titles) {
  const seen = new Map();
  return titles.map((each) => {
    const id = [fileId(project, file), ...each].join(" > ");
    seen.set(id, (seen.get(id) ?? 0) + 1);
    return seen.get(id) > 1 ? `${id} #${seen.get(id)}` : id;
  });
}

function isFileWanted(project, file) {
  const start = `${fileId(project, file)} > `;
  return !wanted || settings.wanted.some((id) => id.startsWith(start));
}

/** Calls a function so that its model calls are this trial's, even while other tests run. */
function within(trial, run) {
  return traffic ? traffic.trial.run(trial, run) : run();
}

function describeError(error) {
  const isAssertion = error?.matcherResult !== undefined || /Assertion/.test(error?.name);
  const name = isAssertion ? "AssertionError" : String(error?.name ?? "Error");
  const status = Number.isInteger(error?.status) ? error.status : null;
  return { classes: [name], message: String(error?.message ?? error), status };
}

module.exports = { ask, describeError, isFileWanted, ready, testIds, wanted, within };
