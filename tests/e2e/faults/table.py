"""Writes the tables of docs/internals/faults.md from the cases: `python3 dev.py docs`."""

from importlib import import_module
from pathlib import Path

from tests.helpers.parts import ROOT

PAGE = ROOT / "docs" / "internals" / "faults.md"
_START = "<!-- Written by `python3 dev.py docs`. -->\n"


def rows(module):
    for test in (value for name, value in vars(module).items() if name.startswith("test_")):
        for mark in getattr(test, "pytestmark", ()):
            cases = mark.args[1] if mark.name == "parametrize" else ()
            marks = [mark, *(each for case in cases for each in getattr(case, "marks", ()))]
            yield from (each.args for each in marks if each.name == "fault")


def page():
    """A module's docstring opens with its heading."""
    text = PAGE.read_text().partition(_START)[0] + _START
    for path in sorted(Path(__file__).parent.glob("test_*.py")):
        module = import_module(f"tests.e2e.faults.{path.stem}")
        if found := dict.fromkeys(rows(module)):
            heading = module.__doc__.splitlines()[0].removesuffix(".")
            text += f"\n## {heading}\n\n| Fault | What AgentCI does |\n| --- | --- |\n"
            text += "".join(f"| {what} | {outcome} |\n" for what, outcome in found)
    return text


if __name__ == "__main__":
    PAGE.write_text(page())
