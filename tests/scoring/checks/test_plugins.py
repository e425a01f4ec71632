import pytest

from tests.helpers.project import statuses

PLUGIN = """
from agentci_core.scoring.checks.base import LocalCheck, Observation

class MaxWords(LocalCheck):
    limit: int

    async def observe(self, evidence):
        words = len(evidence.answer.output.split())
        return Observation(words <= self.limit, f"The answer has {words} words")

class Raises(LocalCheck):
    async def observe(self, evidence):
        raise RuntimeError("a bug")

class OutOfRange(LocalCheck):
    async def observe(self, evidence):
        return Observation(7, "Seven")
"""
ENTRY_POINTS = """
[agentci.checks]
max_words = wordy:MaxWords
raises = wordy:Raises
out_of_range = wordy:OutOfRange
unimportable = wordy_gone:Check
not_a_check = wordy:Observation
contains = wordy_gone:Check
"""


@pytest.fixture
def installed(project):
    """A distribution as an installer leaves it, and the environment in which Python finds it."""
    project.write("site/wordy.py", PLUGIN)
    project.write("site/wordy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: wordy\nVersion: 1.0\n")
    project.write("site/wordy-1.0.dist-info/entry_points.txt", ENTRY_POINTS)
    return {"PYTHONPATH": str(project.root / "site")}


def write_suite(project, **checks):
    scenarios = [{"scenario_id": name, "input": "Hi", "checks": [check]} for name, check in checks.items()]
    project.suite("def run(request): return 'one two three'", scenarios)


def test_an_installed_package_adds_checks_and_one_that_breaks_is_unscored(project, installed):
    write_suite(
        project,
        short={"type": "max_words", "limit": 3},
        long={"type": "max_words", "limit": 2},
        raises={"type": "raises", "negate": True},
        seven={"type": "out_of_range"},
        built_in={"type": "contains", "value": "two"},
    )

    _, run = project.eval(env=installed)

    expected = {"short": "passed", "long": "failed", "raises": "unscored", "seven": "unscored", "built_in": "passed"}
    assert statuses(run) == expected


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"type": "unimportable"}, "(wordy_gone:Check) cannot be loaded: ModuleNotFoundError"),
        ({"type": "not_a_check"}, "is not a subclass of LocalCheck"),
        ({"type": "max_word"}, "Did you mean `max_words`?"),
        ({"type": "max_words", "limt": 3}, "Did you mean `limit`?"),
    ],
)
def test_a_plugin_that_cannot_be_used_is_a_clear_error(project, installed, check, message):
    write_suite(project, a=check)

    result = project.run("eval", env=installed)

    assert result.returncode == 2
    assert message in result.stderr
