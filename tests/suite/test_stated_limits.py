from pathlib import Path

import pytest

from agentci_core.agents.answers import MAX_ANSWER_BYTES
from agentci_core.authoring.generate import rules
from agentci_core.authoring.importers.promptfoo import cases, templates
from agentci_core.authoring.traces import records
from agentci_core.llm.http import MAX_REPLY_BYTES
from agentci_core.suite import paths
from agentci_core.suite.readers import csv_text, source, yaml_text
from agentci_core.support import patterns

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"


@pytest.mark.parametrize(
    ("row", "limit"),
    [
        ("Size", f"{source.MAX_FILE_MIB} MiB"),
        ("Nesting in JSON", f"{source.MAX_DEPTH} levels"),
        ("YAML aliases", f"{yaml_text.MAX_ALIAS_GROWTH} times"),
        ("YAML aliases", f"{yaml_text.MAX_ALIASED_VALUES // 10**6} million values"),
        ("CSV", f"{csv_text.MAX_COLUMNS:,} columns"),
        ("Braces", f"{paths.MAX_ALTERNATIVES:,} alternatives"),
        ("Characters", f"{patterns.MAX_PATTERN_SIZE:,} |"),
        ("All of a check's", f"{patterns.PATTERNS_S:g} s"),
        ("All of its work", f"{patterns.WORK_S:g} s"),
        ("An agent's answer", f"{MAX_ANSWER_BYTES // 10**6} MB"),
        ("A model's reply", f"{MAX_REPLY_BYTES // 2**20} MiB"),
        ("Gzip", f"{records.MAX_GZIP_GROWTH} times"),
        ("Broken records", f"{records.MAX_BROKEN:,}, "),
        ("`generate`", f"{rules.MAX_CHARACTERS:,} characters"),
        ("A promptfoo test", f"{cases.MAX_COMBINATIONS:,} combinations"),
        ("A promptfoo template", f"{templates.MAX_CHARACTERS // 10**6} million characters"),
    ],
)
def test_the_page_of_limits_gives_those_of_the_code(row, limit):
    [line] = (line for line in PAGE.read_text().splitlines() if line.startswith(f"| {row}"))

    assert f" {limit}" in line


def test_trigger_paths_with_too_many_alternatives_match_every_change():
    assert paths.matching(["{a,b}" * 3], ".", ["c"]) == set()
    assert paths.matching(["{a,b}" * 30], ".", ["c"]) == {"c"}
