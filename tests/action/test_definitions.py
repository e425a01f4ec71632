"""The two action.yml files and the entry point agree."""

import yaml

from tests.helpers.parts import ROOT

DOCKER, HOST = (yaml.safe_load((ROOT / name).read_text()) for name in ("action.yml", "action/host/action.yml"))


def test_both_actions_take_the_same_inputs():
    assert HOST["inputs"] == DOCKER["inputs"]
    passed = HOST["runs"]["steps"][-1]["env"]
    assert passed == {f"INPUT_{name.upper()}": f"${{{{ inputs.{name} }}}}" for name in DOCKER["inputs"]}


def test_both_actions_give_their_outputs_even_on_a_skipped_run(hub):
    sha = hub.land()

    step = hub.run("push", {"ref": "refs/heads/main", "after": "0" * 40, "deleted": True}, sha)

    assert (step.code, step.outputs["verdict"], hub.baselines()) == (0, "skipped", ""), step
    assert set(step.outputs) == set(DOCKER["outputs"])
    assert HOST["outputs"] == {
        name: spec | {"value": f"${{{{ steps.gate.outputs.{name} }}}}"} for name, spec in DOCKER["outputs"].items()
    }
