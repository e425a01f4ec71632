"""What must hold alike for pytest, vitest and jest, on the real runners."""

import pytest

from tests.agents.runners.projects import RunnerProject, answer_prompts, scenario
from tests.helpers.fake_model import Reply
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy
CURRENT = ["pytest", "vitest", "jest"]
EVERY = [*CURRENT, "xdist", "vitest-old", "jest-old"]


@pytest.fixture
def tests(request, tmp_path, fake_model):
    answer_prompts(fake_model)
    return RunnerProject(tmp_path / "project", request.param, replay_hosts=[fake_model.url.removeprefix("http://")])


def on(runners):
    return pytest.mark.parametrize("tests", runners, indirect=True)


@on(EVERY)
def test_each_test_is_a_scenario_with_its_place_and_its_own_model_calls(tests, fake_model):
    code, run = tests.eval()

    assert (code, statuses(run)) == (0, dict.fromkeys((tests.refund, tests.billing, tests.greeting), "passed"))
    assert len(fake_model.requests) == run["usage"]["model_calls"] == 3
    greeting = scenario(run, tests.greeting)
    assert "says" in (tests.root / greeting["file"]).read_text().splitlines()[greeting["line"] - 1]
    for each in run["scenarios"]:
        (trial,) = each["trials"]
        assert (trial["model_calls"], trial["models"]) == (1, ["gpt-6-luna"])
        assert trial["cost_usd"] > 0


@on(CURRENT)
@pytest.mark.long
def test_replay_is_free_and_only_the_broken_test_is_repeated(tests, fake_model, monkeypatch):
    tests.record()
    fake_model.requests.clear()
    with monkeypatch.context() as keyless:
        keyless.delenv("OPENAI_API_KEY")
        code, run = tests.eval()
    assert (code, fake_model.requests, run["usage"]["replayed_calls"]) == (0, [], 3)

    tests.write("refund.txt", "Be rude.")
    code, run = tests.eval("--against", "main")

    assert (code, statuses(run)[tests.refund]) == (1, "regressed")
    assert {request.text for request in fake_model.requests} <= {"Be rude.", "Talk about refund."}
    assert "rude reply" in scenario(run, tests.refund)["trials"][-1]["scores"][0]["reason"]
    assert not any("could excuse nothing" in note for note in run["notes"])


@on(CURRENT)
def test_the_base_commit_excuses_what_fails_there_too(tests, fake_model):
    tests.commit()
    tests.git("switch", "-qc", "change")
    tests.write("billing.txt", "Talk about bills.")
    tests.commit()
    fake_model.script = lambda request: "a rude reply" if "refund" in request.text else "a helpful reply"

    code, run = tests.eval("--against", "main", "--set", "max_runs=4")

    assert (code, statuses(run)[tests.refund]) == (0, "known_failing"), run["notes"]


@on(EVERY)
def test_a_refused_key_is_no_result_although_the_agent_catches_it(tests, fake_model):
    fake_model.script = lambda request: Reply(status=401, text="Incorrect API key", code="invalid_api_key")

    code, run = tests.eval()

    assert (code, set(statuses(run).values())) == (3, {"unscored"})
    assert "refused the key" in scenario(run, tests.greeting)["reason"]


@on(CURRENT)
def test_a_failure_in_a_shared_fixture_is_not_blamed_on_the_tests(tests, fake_model):
    tests.add(
        """
        @pytest.fixture(scope="module")
        def reply():
            return ask("shared")

        def test_first(reply):
            assert "helpful" in reply

        def test_second(reply):
            assert "helpful" in reply
        """,
        """
        describe("shared", () => {
          let reply;
          beforeAll(async () => { reply = await ask("shared"); });
          test("first", () => expect(reply).toContain("helpful"));
          test("second", () => expect(reply).toContain("helpful"));
        });
        """,
    )
    tests.write("shared.txt", "Share.")
    fake_model.script = lambda request: Reply(status=401, text="No") if "Share" in request.text else "helpful"

    code, run = tests.eval()

    assert (code, list(statuses(run).values())) == (3, [*["passed"] * 3, "unscored", "unscored"])


@on(["vitest", "jest"])
def test_the_calls_of_concurrent_tests_are_told_apart(tests, fake_model):
    tests.add(
        "",
        """
        test.concurrent("once", async () => { await ask("refund"); });
        test.concurrent("twice", async () => { await ask("refund"); await ask("billing"); });
        """,
    )
    fake_model.script = lambda request: Reply(text="helpful", delay=0.1)

    _, run = tests.eval()

    assert [scenario(run, tests.named(name))["trials"][0]["model_calls"] for name in ("once", "twice")] == [1, 2]


@on(EVERY)
def test_a_file_that_cannot_be_loaded_is_named(tests, fake_model):
    tests.write(tests.file.replace("agent", "other"), "import no_such_thing" if tests.is_python else "require('nope')")

    result = tests.run("eval")

    assert (result.returncode, fake_model.requests) == (2, [])
    assert "The tests cannot be listed" in result.stderr
    assert tests.file.replace("agent", "other") in result.stderr


@on(CURRENT)
def test_no_tests_at_all_is_an_error(tests):
    (tests.root / tests.file).unlink()

    result = tests.run("eval")

    assert (result.returncode, "The tests cannot be listed" in result.stderr) == (2, True)


@on([*CURRENT, "xdist"])
def test_a_runner_that_dies_is_not_green(tests):
    tests.add(
        "def test_dies():\n    import os; os._exit(0)",
        'test("dies", () => { process.kill(require("node:process").pid, "SIGKILL"); });',
    )

    code, run = tests.eval()

    assert (code, statuses(run)[tests.named("dies")]) == (3, "unscored")


@on(["vitest", "jest"])
def test_a_failure_after_the_last_test_is_not_green(tests):
    tests.add("", 'afterAll(() => { throw new Error("cannot clean up"); });')

    code, run = tests.eval()

    assert code == 3
    assert any("cannot clean up" in each["reason"] for each in run["scenarios"])


@on(CURRENT)
def test_a_failed_shared_hook_fails_its_tests(tests):
    tests.add(
        """
        @pytest.fixture(scope="module")
        def broken():
            raise KeyError("no database")

        def test_needs_it(broken): ...
        """,
        'describe("db", () => { beforeAll(() => { throw new TypeError("no database"); }); test("a", () => {}); });',
    )

    code, run = tests.eval()

    assert (code, run["scenarios"][-1]["status"]) == (1, "failed")
    assert "no database" in run["scenarios"][-1]["trials"][0]["error"]


@on(CURRENT)
def test_a_skip_is_left_out_only_if_the_test_never_ran(tests):
    tests.configure(baselines={"min_samples": 2})
    needs = '@pytest.mark.skipif(not os.getenv("{0}"), reason="no {0}")\ndef test_{0}(): ...\n'
    in_node = '(process.env.{0} ? test : test.skip)("{0}", () => {{}});\n'
    tests.add("import os\n" + needs.format("ONE") + needs.format("TWO"), in_node.format("ONE") + in_node.format("TWO"))
    tests.record(env={"ONE": "1"})

    code, run = tests.eval()

    assert (code, statuses(run)[tests.named("ONE")]) == (3, "unscored")
    assert "was skipped" in scenario(run, tests.named("ONE"))["reason"]
    assert list(run["skipped"]) == [tests.named("TWO")]

    tests.add("@pytest.mark.skip\ndef test_ONE(): ...", 'test.skip("ONE", () => {});')
    code, run = tests.eval()

    assert (code, list(run["skipped"])) == (0, [tests.named("ONE")])
    assert any("marks or skips" in note and "ONE" in note for note in run["notes"])


@on(["pytest", "jest"])
def test_a_test_that_is_defined_only_with_a_key_stays_in_the_gate(tests):
    tests.configure(baselines={"min_samples": 2}, replay=False)
    tests.add(
        'import os\nif os.getenv("ANTHROPIC_API_KEY"):\n    def test_keyed(): ...',
        'if (process.env.ANTHROPIC_API_KEY) test("keyed", () => {});',
    )
    tests.record(env={"ANTHROPIC_API_KEY": "sk-ant-made-up"})

    code, run = tests.eval()
    assert (code, statuses(run)[tests.named("keyed")]) == (3, "unscored")

    tests.add("")
    code, run = tests.eval()
    assert (code, any("removes" in note and "keyed" in note for note in run["notes"])) == (0, True)


@on(["vitest", "jest", "vitest-old", "jest-old"])
def test_a_retry_does_not_make_a_trial_the_best_of_three(tests, fake_model):
    body = 'async () => { await ask("billing"); expect(++tries).toBe(3); }'
    is_vitest = tests.runner.startswith("vitest")
    retried = f'test("x", {{ retry: 2 }}, {body});' if is_vitest else f'jest.retryTimes(2); test("x", {body});'
    tests.write(tests.file, f'const {{ ask }} = require("../agent.cjs");\nlet tries = 0;\n{retried}')

    code, run = tests.eval()

    assert (code, [trial["passed"] for trial in run["scenarios"][0]["trials"]]) == (1, [False, False])
    assert len(fake_model.requests) == 2


@on(CURRENT)
def test_only_an_edited_test_is_an_edited_scenario(tests):
    def fingerprints():
        _, run = tests.eval()
        return {each["scenario_id"]: each["fingerprint"] for each in run["scenarios"]}

    before = fingerprints()
    comment = "    # Moved down.\n" if tests.is_python else "    // Moved down.\n"
    tests.body = comment + tests.body.replace('"helpful"', '"help"')
    tests.add("def test_new(): ...", 'describe("more", () => {\n  test("new", () => {});\n});')
    after = fingerprints()

    assert [name for name in before if before[name] != after[name]] == [tests.refund, tests.billing]


@on(CURRENT)
def test_a_test_that_hangs_fails_and_the_others_still_run(tests):
    tests.body = (
        '    def test_hangs():\n        __import__("time").sleep(600)\n'
        if tests.is_python
        else '    test("hangs", () => { for (;;); });\n'
    ) + tests.body
    tests.add("")
    tests.configure(timeout=5, must_pass={"runs": 1, "of": 1})

    code, run = tests.eval()

    assert (code, list(statuses(run).values())) == (1, ["failed", *["passed"] * 3])


@on(["pytest", "vitest"])
def test_a_test_reports_its_score_and_its_answer(tests):
    tests.add(
        """
        def test_graded(record_property):
            record_property("score", 0.25)
            record_property("answer", "so-so")
            print("thinking aloud")
        """,
        """
        test("graded", ({ task }) => {
          Object.assign(task.meta, { score: 0.25, answer: "so-so" });
          console.log("thinking aloud");
        });
        """,
    )

    code, run = tests.eval("--only", "*graded")

    (trial,) = run["scenarios"][0]["trials"]
    assert (code, trial["passed"], trial["score"], trial["output"]) == (0, True, 0.25, "so-so")
    assert "thinking aloud" in trial["log"]


@on(["vitest"])
def test_a_test_that_a_library_defines_is_found_by_its_title(tests):
    tests.write(
        "evals/library.js", "export const scored = (name, run) => Promise.resolve().then(() => test(name, run));"
    )
    tests.body = 'import { scored } from "./library.js";\n'

    def described(demand):
        tests.add("", f'\nawait scored("by a library", () => expect(1).{demand});')
        return tests.eval()[1]["scenarios"][0]

    before, after = described("toBe(1)"), described("toBeTruthy()")

    assert (before["line"], before["fingerprint"] != after["fingerprint"]) == (3, True)


@on(["vitest-old"])
def test_a_file_may_run_in_a_browsers_environment(tests):
    tests.write(tests.file, '// @vitest-environment jsdom\ntest("page", () => expect(document).toBeTruthy());')

    assert statuses(tests.eval()[1]) == {tests.named("page"): "passed"}


@on(["vitest", "jest"])
def test_the_commands_own_filter_holds_and_namesakes_are_numbered(tests):
    tests.add("", 'test("says (it) > twice", () => {});\ntest("says (it) > twice", () => { throw 1; });')
    tests.configure(test_command=["npm", "test", "--", "-t", "says"])

    _, run = tests.eval()

    twice = tests.named("says (it) > twice")
    assert statuses(run) == {tests.greeting: "passed", twice: "passed", f"{twice} #2": "failed"}
