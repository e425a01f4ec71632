"""What a variant may change, and how its mistakes are explained."""

import pytest

from agentci_core.suite.load import load_config
from agentci_core.suite.variants import load_variants
from agentci_core.support.errors import InputError
from tests.experiment.conftest import AGENT, scenarios


@pytest.fixture
def load(project):
    def loaded(variants, *flags, **config):
        project.suite(AGENT, scenarios(1), variants=variants, **config)
        return load_variants(load_config(project.root / ".agentci.yml"), {}, flags)

    return loaded


def test_a_flag_picks_a_configured_variant_and_adds_to_it(load):
    configured = {"a": {"timeout": 5, "env": {"STEPS": 3}}, "b": {}, "c": {}}

    first, second = load(configured, "b", "a:env.DEBUG=no: #1", "a:agent_function=other")

    assert (first.name, first.env, first.suite.config.timeout) == ("b", {}, 120)
    assert second.env == {"STEPS": "3", "DEBUG": "no: #1"}
    assert (second.suite.config.timeout, second.suite.config.agent_function) == (5, "other")


def test_a_variant_may_be_another_kind_of_agent(load):
    config = load({"bare": {"agent_model": "echo"}})[1].suite.config

    assert (config.agent_entry, config.agent_model.model) == (None, "echo")


def test_the_config_may_leave_the_agent_to_its_variants(load):
    service = {"url": "http://shop.test/", "body": {"model": "${MODEL}"}}
    variants = {
        "a": {"agent_model": "echo"},
        "b": {"agent_http": service, "env": {"MODEL": "claude-haiku-4-5-20251001"}},
    }

    first, second = load(variants, agent_entry=None)

    assert (first.suite.config.agent_model.model, second.suite.config.agent_http.body) == ("echo", service["body"])
    assert second.settings[-1] == "env.MODEL=claude-haiku-4-5-20251001"


@pytest.mark.parametrize(
    ("variants", "flags", "message"),
    [
        ({}, [], "needs a variant to compare with"),
        ({}, ["current"], "needs a variant to compare with"),
        ({"a": {"judges": {"models": ["x"]}}}, [], r"(?s)\.agentci\.yml:\d+.*cannot change `judges`"),
        ({}, ["a:scenarios_path=other.yml"], "cannot change `scenarios_path`"),
        ({}, ["a:baselines.min_score=0.1"], "cannot change `baselines`"),
        ({}, ["a:budget_usd=9"], "cannot change `budget_usd`"),
        ({}, ["a:MODEL=small"], "write `env.MODEL`"),
        ({"a": {"timeot": 3}}, [], "Did you mean `timeout`"),
        ({"a": {"timeout": "soon"}}, [], r"(?s)\.agentci\.yml:\d+.*`timeout` cannot be"),
        ({"a": {"env": {"A=B": "x"}}}, [], "needs a variable's name"),
        ({"a b": {}}, [], "is not a variant's name"),
        ({"small": {}}, ["smal"], "Did you mean `small`"),
        ({}, ["env.MODEL=small"], "neither NAME nor NAME:KEY=VALUE"),
        ({}, ["a:env.KEY=${NOT_SET_ANYWHERE}"], "NOT_SET_ANYWHERE is not set"),
        ({}, ["a:agent_model=echo", "a:env.MODEL=x"], "starts no program that could read it"),
        ({}, ["a:agent_http=http://shop.test/", "a:env.MODEL=x"], "starts no program that could read it"),
    ],
)
def test_a_wrong_variant_is_refused(load, variants, flags, message):
    with pytest.raises(InputError, match=message):
        load(variants, *flags)
