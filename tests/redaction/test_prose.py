"""Names, addresses, birth dates and passwords in sentences, with and without the model that finds names."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest

from agentci_core.authoring.pseudonyms import Pseudonyms
from tests.helpers.parts import ROOT, require
from tests.redaction.prose import outcomes

ASKED = "Please ask Maria Gonzalez, born March 5, 1990, of 742 Evergreen Terrace, IL 62704. Her password is sunshine."
REPLACED = (
    "Please ask Person1 Person2, born 1901-01-01, of 1 Example Street, IL 90001. Her password is redacted-secret-1."
)
CHAT = {
    "messages": [{"role": "user", "content": ASKED}, {"role": "assistant", "content": "I asked Maria about A-1001."}]
}
COMMANDS = {
    "ingested.yml": ["ingest", "chat.json"],
    "recorded.yml": ["record", "--", sys.executable, "-c", f"import agent; agent.run({ASKED!r})"],
}


@pytest.fixture
def shop(project):
    project.suite("def run(question: str): return 'I asked Maria about A-1001.'", [], scenarios_path="evals")
    project.write("chat.json", CHAT)
    project.commit()
    return project


def with_the_extra(*words, cwd=ROOT, model=ROOT / ".tools/name-model"):
    python = ROOT / ".tools/pii/bin/python"
    require(python.exists() and (ROOT / ".tools/name-model").exists(), "the pii extra and spaCy's model")
    env = os.environ | {"PYTHONPATH": f"{ROOT}:{model}"}
    return subprocess.run([python, "-m", *words], cwd=cwd, env=env, capture_output=True, text=True, timeout=300)


def words_of(path):
    return " ".join(path.read_text().split())


def test_the_patterns_miss_little_but_names_and_change_no_ordinary_sentence():
    wrong = Counter(kind for kind, is_right, _ in outcomes("tuning") if kind != "name" and not is_right)

    assert wrong <= Counter(address=2, birthday=2, password=1)


@pytest.mark.parametrize(
    ("question", "reply", "replaced"),
    [
        ("Please confirm your date of birth.", "Sure, it's June 8th, 1978.", "Sure, it's 1901-01-01."),
        ("What is your current password?", "marmalade", "redacted-secret-1"),
        (
            "What is your current password?",
            "I think Fluffy2020! but who knows",
            "I think redacted-secret-1 but who knows",
        ),
        ("May I have your full name?", "oksana melnyk", "Person1 Person2"),
        ("May I have your name?", "no thanks", "no thanks"),
        ("I have reset your password.", "Thanks", "Thanks"),
        ("When do you fly?", "June 8th, 2027", "June 8th, 2027"),
    ],
)
def test_a_bare_reply_is_known_by_the_question_before_it(question, reply, replaced):
    messages = [{"role": "assistant", "content": question}, {"role": "user", "content": reply}]

    assert Pseudonyms(messages).apply(messages)[1]["content"] == replaced


def test_a_value_from_prose_is_replaced_in_the_other_spellings_of_its_scenario():
    def scenario(name, born, street, *arguments):
        return [f"My name is {name}, born on {born}, at {street}. I will fly on 2027-05-03.", *arguments]

    real = scenario("Will Turner", "March 5, 1990", "9 Elm Road", "will turner", "1990-03-05", "?at=9+Elm+Road")
    made_up = "Person1 Person2", "1901-01-01", "1 Example Street"

    assert Pseudonyms(real).apply(real) == scenario(*made_up, *made_up[:2], "?at=1+Example+Street")


@pytest.mark.heavy
@pytest.mark.parametrize("file", COMMANDS)
def test_without_the_model_the_file_goes_where_git_ignores_it(shop, file):
    said = shop.run(*COMMANDS[file]).stderr

    assert REPLACED.replace("Person1 Person2", "Maria Gonzalez") in words_of(shop.root / ".agentci/drafts" / file)
    assert file not in shop.git("status", "--porcelain", "--untracked-files=all")
    assert "It may hold people's names" in said and "git ignores it" in said and "`pii` extra" in said
    next_words = said.splitlines()[-1].split()[2:]
    assert len(json.loads(shop.run(*next_words, "-f", "json").stdout)["scenarios"]) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("file", COMMANDS)
def test_with_the_model_names_are_replaced_and_the_file_joins_the_suite(shop, file):
    done = with_the_extra("agentci_core", *COMMANDS[file], cwd=shop.root)

    assert done.stderr.splitlines()[0].startswith(f"Wrote 1 scenario to evals/{file}") and "names" not in done.stderr
    written = words_of(shop.root / "evals" / file)
    assert REPLACED in written and "I asked Person1 about A-1001." in written and "maria" not in written.lower()


@pytest.mark.heavy
@pytest.mark.parametrize("file", COMMANDS)
def test_what_is_not_redacted_stays_out_of_git_even_with_the_model(shop, file):
    name, *words = COMMANDS[file]

    done = with_the_extra("agentci_core", name, "--no-redact", *words, cwd=shop.root)

    assert ASKED in words_of(shop.root / ".agentci/drafts" / file) and "Nothing in it is redacted" in done.stderr


@pytest.mark.heavy
def test_a_missing_model_is_asked_for_and_a_broken_one_is_an_error(shop, tmp_path):
    missing = with_the_extra("agentci_core", "ingest", "chat.json", cwd=shop.root, model=tmp_path / "none")
    assert "To have names replaced, install spaCy's model" in missing.stderr

    shop.write("broken/en_core_web_md-3.8.0.dist-info/METADATA", "Name: en_core_web_md\nVersion: 3.8.0\n")
    broken = with_the_extra("agentci_core", "ingest", "chat.json", cwd=shop.root, model=shop.root / "broken")
    assert (broken.returncode, "cannot be loaded" in broken.stderr) == (2, True)
    assert not (shop.root / "evals").exists()


@pytest.mark.heavy
def test_the_model_finds_as_much_as_the_docs_say():
    figures = next(line for line in with_the_extra("benchmarks.prose").stdout.splitlines() if "held_out" in line)

    documented = (
        (ROOT / "docs/internals/redaction.md").read_text().partition("| With `en_core_web_md` |")[2].partition("|\n")[0]
    )
    assert [part.split(" ", 1)[1] for part in figures.partition(": ")[2].partition(" (")[0].split(", ")] == [
        cell.strip() for cell in documented.split("|")
    ]
