import pytest

from agentci_core.suite.load import load_suite
from agentci_core.support.errors import InputError
from tests.helpers.project import statuses

CONFIG = """\
    version: '1'
    scenarios_path: ./eval/scenarios
    agent_entry: ./agent.py
    agent_function: run
    judges: {models: [gpt-4o], temperature: 0.1, ija_threshold: 0.7, tiebreaker_model: gpt-4o}
    baselines: {min_score: 0.85, comparison: fixed, statistical_test: welch_t_test, significance_level: 0.05,
      min_samples: 3}
    triggers: {paths: ['**/*.py'], eval_suite: billing}
    num_runs: 3
    parallel: true
    max_workers: 4
"""
AGENT = """
    def run(input_data):
        return {"response": f"Order {input_data['context']['order']}: {input_data['messages'][-1]['content']}"}
"""


def scenario(name, **more):
    return {
        "scenario_id": name,
        "description": "Asks about an order",
        "difficulty": "easy",
        "conversation": [{"role": "user", "content": "Where is it?"}],
        "context": {"order": 7},
        "rubric": {"criteria": [{"name": "tone", "description": "Is kind", "weight": 1.0}], "passing_threshold": 0.85},
    } | more


@pytest.fixture
def aadi(project):
    project.write("agent.py", AGENT)
    project.write("eval/scenarios/a.json", [scenario("refund", category="billing")])
    project.write("eval/scenarios/b.json", scenario("hello"))
    return project


def test_its_config_and_scenarios_run_unchanged(aadi, fake_model):
    aadi.write(".agentci.yml", CONFIG)
    seen = []
    fake_model.script = lambda request: seen.append(request.text)
    code, run = aadi.eval()
    assert (code, list(statuses(run))) == (0, ["refund"])
    assert "Order 7: Where is it?" in seen[0]


@pytest.mark.parametrize(
    ("settings", "concurrency"),
    [
        ("max_workers: 4", 4),
        ("max_workers: 4\nparallel: false", 1),
        ("parallel: true", 16),
        ('version: "1"', 16),
        ("version: 1", 16),
    ],
)
def test_workers_are_concurrency_and_the_paths_have_defaults(aadi, settings, concurrency):
    config = aadi.write(".agentci.yml", settings)
    suite = load_suite(config)
    assert (suite.config.concurrency, suite.config.agent_entry, len(suite.cases)) == (concurrency, "agent.py", 2)
    assert load_suite(config, {"concurrency": 9}).config.concurrency == 9


def test_a_fixed_comparison_pools_one_run_and_no_category_is_general(aadi):
    suite = load_suite(aadi.write(".agentci.yml", CONFIG), {"triggers.eval_suite": "general"})
    assert (suite.config.baselines.pooled_runs, [case.scenario.scenario_id for case in suite.cases]) == (1, ["hello"])


@pytest.mark.parametrize(
    ("setting", "message"),
    [("max_workers: 0", "`max_workers` cannot be 0"), ("triggers: {eval_suite: biling}", "Did you mean `billing`")],
)
def test_a_wrong_value_is_named_with_its_line(aadi, setting, message):
    with pytest.raises(InputError, match=rf"(?s)yml:2: .*{message}"):
        load_suite(aadi.write(".agentci.yml", f'version: "1"\n{setting}'))


def test_importing_lists_what_agentci_would_refuse(aadi, imported):
    criteria = [{"name": "tone", "description": "Is kind"}, {"name": "idle", "description": "", "weight": 0}]
    aadi.write("eval/scenarios/c.json", scenario("odd", owner="me", rubric={"criteria": criteria}))
    result = imported(aadi.root / "eval/scenarios")
    assert [draft["scenario_id"] for draft in result.drafts] == ["refund", "hello", "odd"]
    assert result.drafts[2]["rubric"] == {"criteria": [criteria[0] | {"weight": 1}], "passing_threshold": 0.85}
    assert [problem.what for problem in result.problems] == ["key owner", "criterion idle"]
    assert imported({"config.yml": CONFIG}).drafts == result.drafts
