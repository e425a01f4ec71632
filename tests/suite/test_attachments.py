"""A scenario's `files` reach the agent and the judge, and all of an answer reaches a Python check."""

import sys

import pytest

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(16)
ANSWERS = [{"type": "regex", "pattern": "."}]


def output(project):
    return project.eval()[1]["scenarios"][0]["trials"][0]["output"]


@pytest.fixture
def set_up(project):
    project.write("a.png", PICTURE)
    project.write("b.pdf", b"%PDF-1.7")
    project.write("c.csv", "größe,1\n".encode("utf-8-sig"))

    def set_up(agent, files=("a.png", "b.pdf", "c.csv"), scenario=None, **config):
        project.suite(agent, [{"input": "Read.", "files": files, "checks": ANSWERS} | (scenario or {})], **config)

    return set_up


def test_messages_hold_them_as_content_blocks(project, set_up):
    set_up("def run(messages): return repr(messages[-1]['content'])")
    shown = output(project)
    assert all(part in shown for part in ("data:image/png;base64,iVBOR", "'filename': 'b.pdf'", r"c.csv:\ngröße,1"))


def test_a_function_or_a_command_may_take_their_paths(project, set_up):
    set_up("def run(question, files): return str([len(open(file, 'rb').read()) for file in files])")
    assert output(project) == "[24, 8, 13]"
    command = [sys.executable, "agent.py", "{{input}}", "{{files}}"]
    set_up("import sys; print(len(sys.argv[2:]))", agent_entry=None, agent_command=command)
    assert output(project) == "3"


@pytest.mark.heavy
def test_the_judge_sees_them_and_an_edit_changes_the_scenario(project, set_up, fake_model):
    set_up(
        "def run(messages): return 'A cheque.'",
        ["a.png"],
        {"rubric": "It is right."},
        judges={"models": ["openai/gpt-6-luna"]},
    )
    before = project.eval()[1]["scenarios"][0]
    assert fake_model.requests[-1].messages[-1]["content"][0]["image_url"]["url"].startswith("data:image/png")
    project.write("a.png", PICTURE + b"more")
    fake_model.requests.clear()
    after = project.eval()[1]["scenarios"][0]
    assert (after["scenario_id"], bool(fake_model.requests)) == (before["scenario_id"], True)
    assert after["fingerprint"] != before["fingerprint"]


@pytest.mark.parametrize(
    ("files", "keys", "config", "message"),
    [
        (["a.png"], {}, {}, "takes only text"),
        (["a.png"], {}, {"agent_entry": None, "agent_command": ["echo", "{{input}}"]}, "only the user's text"),
        (["gone.png"], {}, {}, "which is not a file"),
        (["pointer.png"], {}, {}, "Git LFS pointer"),
        (["d.zip"], {}, {}, "cannot be attached"),
        (["large.pdf"], {}, {}, "over 20 MB"),
        (["a.png"], {"input": None, "turns": ["One", "Two"]}, {}, "several turns"),
    ],
)
@pytest.mark.heavy
def test_a_file_that_would_be_lost_is_refused(project, set_up, files, keys, config, message):
    project.write("pointer.png", "version https://git-lfs.github.com/spec/v1\n")
    project.write("d.zip", b"PK\x03\x04\x00\x00\xff\xfe")
    with (project.root / "large.pdf").open("wb") as large:
        large.truncate(20_000_001)
    set_up("def run(question): return question", files, keys, **config)
    result = project.run("eval")
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_the_other_keys_of_an_answer_reach_a_python_check_and_are_not_stored(project):
    project.write("check.py", "def check(trial): return trial['extra'] == {'route': 'billing desk'}")
    scenario = {"input": "Hi", "checks": [{"type": "python", "file": "check.py"}]}
    project.suite("def run(text): return {'response': 'Hello', 'route': 'billing desk'}", [scenario])
    code, run = project.eval()
    assert (code, "billing desk" in str(run)) == (0, False)


def test_an_agent_that_deletes_its_files_deletes_copies(project, set_up):
    set_up("import os\ndef run(question, files): return str(list(map(os.remove, files)))", ["a.png"], num_runs=2)
    assert (project.eval()[0], (project.root / "a.png").exists()) == (0, True)
