// Runs before each test file of vitest. It tells AgentCI when a test starts and stops, and switches retries off.
import { createRequire } from "node:module";
import * as vitest from "vitest";

const { ask, ready, testIds, wanted, within } = createRequire(import.meta.url)("./channel.cjs");
await ready;

function* testsIn(suite, titles = []) {
  for (const task of suite.tasks) {
    if (task.type === "suite") yield* testsIn(task, [...titles, task.name]);
    else yield [task, [...titles, task.name]];
  }
}

let ids;

/** Returns the test's id, or null if it is not to run. */
function choose(task) {
  if (!ids) {
    const tests = [...testsIn(task.file)];
    const all = testIds(task.file.projectName, task.file.filepath, tests.map(([, titles]) => titles));
    ids = new Map(tests.map(([test], at) => [test, all[at]]));
  }
  const id = ids.get(task);
  if (task.result?.errors?.length) throw new Error("AgentCI repeats a failed test itself.");
  return wanted.has(id) ? id : null;
}

// Before version 4.1 there is no hook around a test, so the calls of concurrent tests cannot be told apart.
if (vitest.aroundEach) {
  vitest.aroundEach(async (run, { task, skip }) => {
    const id = choose(task) ?? skip();
    const { trial } = await ask("start", { id });
    await within(trial, run).finally(() => ask("stop", { id }));
  }, 0);
} else {
  vitest.beforeEach(async ({ task, skip, onTestFinished }) => {
    const id = choose(task) ?? skip();
    await ask("start", { id });
    onTestFinished(() => ask("stop", { id }));
  });
}
