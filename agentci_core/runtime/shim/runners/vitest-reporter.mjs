// A reporter for vitest 3.2 or later. It chooses the tests, adds the set-up file, and passes on each file's results.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const { ask, describeError, isFileWanted, testIds, wanted } = createRequire(import.meta.url)("./channel.cjs");
const SETUP = fileURLToPath(new URL("vitest-setup.mjs", import.meta.url));

function titlesOf(task) {
  return task.type === "module" ? [] : [...titlesOf(task.parent), task.name];
}

function errorsAround(task) {
  return task.type === "module" ? [] : [...task.parent.errors(), ...errorsAround(task.parent)];
}

/** Matches the names of the wanted tests, in any file, so that the hooks of the other suites do not run. */
function namePattern() {
  const names = [...(wanted ?? [])].map((id) => id.slice(id.indexOf(" > ") + 3));
  const escaped = names.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/( #\d+)$/, "($1)?"));
  return new RegExp(wanted ? `(${escaped.join("|").replaceAll(" > ", " (> )?")})$` : "(?!)");
}

export default class Reporter {
  #logs = new Map();
  #ended = new Set();
  #usersPattern;

  onInit(vitest) {
    this.#usersPattern = vitest.config.testNamePattern;
    vitest.setGlobalTestNamePattern(namePattern());
    for (const { config, vite } of vitest.projects) {
      vite.config.server.fs.allow.push(SETUP);
      config.includeTaskLocation = true;
      if (wanted) config.setupFiles = [SETUP, ...config.setupFiles];
    }
    const Sequencer = vitest.config.sequence.sequencer;
    vitest.config.sequence.sequencer = class extends Sequencer {
      async sort(files) {
        return (await super.sort(files)).filter((each) => isFileWanted(each.project.name, each.moduleId));
      }
    };
  }

  onUserConsoleLog({ taskId, content }) {
    this.#logs.set(taskId, `${this.#logs.get(taskId) ?? ""}${content}`.slice(-65536));
  }

  async onTestModuleEnd(module) {
    if (this.#ended.has(module.id)) return;
    this.#ended.add(module.id);
    const tests = [...module.children.allTests()];
    const ids = testIds(module.project.name, module.moduleId, tests.map(titlesOf));
    const explained = new Set();
    if (wanted) {
      for (const [at, test] of tests.entries()) if (wanted.has(ids[at])) await this.#report(ids[at], test, explained);
    } else {
      const isChosen = (test) => this.#usersPattern?.test(titlesOf(test).join(" ")) ?? true;
      const listed = (test, at) => ({ id: isChosen(test) && ids[at], file: module.moduleId, line: test.location?.line });
      await ask("tests", { tests: tests.map(listed) });
    }
    const errors = [module, ...module.children.allSuites()].flatMap((suite) => suite.errors());
    const error = errors.find((each) => !explained.has(each));
    if (error) await ask("broken", { message: `${module.moduleId} failed outside its tests.\n${error.message}` });
  }

  async #report(id, test, explained) {
    const { state, errors = [], note } = test.result();
    if (state === "pending") return;
    const inHooks = state === "skipped" && test.options.mode === "run" ? errorsAround(test) : [];
    inHooks.forEach((error) => explained.add(error));
    const raised = [...errors, ...inHooks].slice(0, 1).map(describeError);
    const outcome = raised.length || test.diagnostic()?.retryCount ? "failed" : state;
    const { score, answer } = test.meta();
    await ask("result", { id, outcome, raised, message: note, log: this.#logs.get(test.id), properties: { score, answer } });
  }

  async onTestRunEnd(modules, [error]) {
    for (const module of modules) await this.onTestModuleEnd(module); // version 3 leaves out one that did not load
    if (error) await ask("broken", { message: `An error was thrown outside any test.\n${error.message}` });
  }
}
