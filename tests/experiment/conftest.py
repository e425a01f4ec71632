import json

import pytest

from tests.dashboard.conftest import page as page

AGENT = """
    import os, time

    def run(text):
        model, number = os.environ.get("MODEL", "large"), int(text.split()[-1])
        with open("calls.log", "a") as log:
            log.write(model + "\\n")
        is_right = {"large": number > 0, "cheap": number > 0, "best": True}.get(model, number % 4 == 1)
        answer = f"Refunded by {model}." if is_right else os.environ.get("EXCUSE", "No such order.")
        return {"response": answer, "usage": {"cost_usd": 0.01 if model == "large" else 0.002}}
"""


def scenarios(size):
    check = {"type": "contains", "value": "Refunded"}
    return [{"scenario_id": f"order-{at}", "input": f"Refund order {at}", "checks": [check]} for at in range(size)]


def experiment(project, *arguments, env=None):
    """Returns the exit code, the JSON report and its variants by name."""
    result = project.run("experiment", "--format", "json", *arguments, env=env)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    return result.returncode, report, {variant["name"]: variant for variant in report["variants"]}


@pytest.fixture
def shop(project):
    variants = {"large": None, "cheap": {"env": {"MODEL": "cheap"}}, "tiny": {"env": {"MODEL": "tiny"}}}
    project.suite(AGENT, scenarios(20), variants=variants)
    return project
