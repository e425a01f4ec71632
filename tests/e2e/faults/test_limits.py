"""Input past a limit"""

import gzip
import json
import resource

import pytest

from tests.e2e.faults.harness import fault

pytestmark = pytest.mark.heavy

MIB = 2**20
SCENARIO = {"input": "Hi", "checks": [{"type": "contains", "value": "Hi"}]}
CONFIG = {"agent_model": "echo", "scenarios_path": "s.yml"}
REFUSED = "Exits with 2, and names the file and the limit."
LISTED = "`import` lists that test, and exits with 1."
SLOW, TEXT = "(a|aa)+$", "a" * 80 + "!"
CHAT = b'{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}\n'

EVAL, CALIBRATE = ("eval",), ("calibrate", "f.jsonl")
INGEST, IMPORT = ("ingest", "-o", "out.json"), ("import", "-o", "out.json")
WITH_SCHEMA = {"s.yml": SCENARIO | {"checks": [{"type": "json_schema", "file": "f.yml"}]}}
WITH_CODE = {"s.yml": SCENARIO | {"checks": [{"type": "python", "file": "f.py"}]}}
WITH_PROMPT = {".agentci.yml": CONFIG | {"agent_model": {"model": "echo", "system_prompt": "f.md"}}}


def capped(memory_mib=1024, cpu_s=15):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (memory_mib * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_s,) * 2)

    return {"preexec_fn": limit}


def huge(path):
    with path.open("wb") as file:
        file.truncate(8 * 1024 * MIB)  # sparse, so it takes no room


def endless(path):
    path.symlink_to("/dev/zero")


def bomb(levels, padding=0):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else '0'] * 10)}]" for n in range(levels)]
    return "\n".join([*lines, "#" * padding])


def cases(what, outcome, limit, *rows):
    """Each row is a command and its files."""
    return [
        pytest.param(command, files, limit, marks=fault(what, outcome), id=f"{limit}-{command[0]}-{at}")
        for at, (command, files) in enumerate(rows)
    ]


def in_each_yaml(text):
    yield EVAL, {"s.yml": text}
    yield EVAL, {".agentci.yml": text}
    yield EVAL, WITH_SCHEMA | {"f.yml": text}
    yield (*IMPORT, "f.yml"), {"f.yml": text}


def in_each_file(make):
    yield from in_each_yaml(make)
    for name in ("f.json", "f.jsonl", "f.csv"):
        yield (*EVAL, "--scenarios", name), {name: make}
    yield EVAL, WITH_CODE | {"f.py": make}
    yield EVAL, WITH_PROMPT | {"f.md": make}
    yield CALIBRATE, {"f.jsonl": make}
    yield ("generate", "--prompt", "f.md"), {"f.md": make}


def set_up(project, files):
    for name, content in ({".agentci.yml": CONFIG, "s.yml": SCENARIO} | files).items():
        if callable(content):
            content(project.root / name)
        else:
            project.write(name, content.encode() if isinstance(content, str) else content)


def packed(path):
    path.write_bytes(gzip.compress(CHAT) + gzip.compress(b"\n" * 16 * MIB) * 500)


@pytest.mark.parametrize(
    ("command", "files", "limit"),
    [
        *cases(
            "A config, scenario file, schema, prompt, label file, trace or another tool's suite is 8 GiB",
            REFUSED,
            "256 MiB",
            *in_each_file(huge),
            ((*INGEST, "f.json"), {"f.json": huge}),
        ),
        *cases(
            "An input is a link to a device that never ends",
            "Exits with 2.",
            "not a file",
            (EVAL, WITH_PROMPT | {"f.md": endless}),
            (EVAL, {".agentci.yml": endless}),
            (CALIBRATE, {"f.jsonl": endless}),
        ),
        *cases(
            "A large file that is no run is given as one",
            "Exits with 2, having read only its start.",
            "not a readable run",
            (("report", "f.json"), {"f.json": huge}),
            (("compare", "f.json", "f.json"), {"f.json": endless}),
        ),
        *cases(
            "YAML, JSON or a CSV cell is nested 100,000 deep",
            REFUSED,
            "64 levels",
            *in_each_yaml("[" * 100_000),
            ((*EVAL, "--scenarios", "f.json"), {"f.json": "[" * 100_000}),
            ((*EVAL, "--scenarios", "f.csv"), {"f.csv": "input,tool_mocks\nHi," + "[" * 100_000}),
            ((*EVAL, "--set", "a." * 5000 + "a=1"), {}),
            (CALIBRATE, {"f.jsonl": '{"a":' * 100_000}),
        ),
        *cases(
            "YAML aliases stand for a billion values",
            REFUSED,
            "100 times its size",
            *in_each_yaml(bomb(9)),
            (EVAL, {"s.yml": bomb(5).replace("[0,", f"[{{? {'k' * 100_000} : 0}},")}),
        ),
        *cases(
            "YAML aliases stand for a billion values",
            REFUSED,
            "20,000,000 values",
            (EVAL, {"s.yml": lambda path: path.write_text(bomb(9, padding=30 * MIB))}),
        ),
        *cases(
            "A CSV file has a million columns",
            REFUSED,
            "16,384",
            ((*EVAL, "--scenarios", "f.csv"), {"f.csv": "id," * MIB}),
        ),
        *cases(
            "A path's braces stand for a billion names",
            "Exits with 2, and names the limit.",
            "1,000 alternatives",
            (EVAL, {".agentci.yml": CONFIG | {"scenarios_path": "{a,b}" * 30}}),
            (EVAL, {".agentci.yml": CONFIG | {"scenarios_path": "{1..999999999}.yml"}}),
        ),
        *cases(
            "A pattern's counts would fill the memory",
            REFUSED,
            "100,000 characters",
            (EVAL, {"s.yml": SCENARIO | {"checks": [{"type": "regex", "pattern": "((a{999}){999}){999}"}]}}),
        ),
        *cases("A gzipped export unpacks to 8 GiB", REFUSED, "500 times", ((*INGEST, "f.gz"), {"f.gz": packed})),
        *cases(
            "An export holds nothing but broken JSON",
            REFUSED,
            "1,000 broken records",
            ((*INGEST, "f.json"), {"f.json": '{"a": ?\n' * 500_000}),
        ),
    ],
)
def test_input_past_a_limit_is_refused_in_little_time_and_memory(project, command, files, limit):
    set_up(project, files)

    assert limit in project.suffer(*command, exits=2, **capped()).stderr


@fault("An imported template loops or doubles without end", LISTED)
@pytest.mark.parametrize(
    "template",
    [
        "{% for a in b %}" * 12 + "{% endfor %}" * 12,
        "{% set b = b ~ b %}" * 60,
        "{% set c = b %}" + "{% set c %}{{c}}{{c}}{% endset %}" * 60,
        "{% set b = [b, b] %}" * 60 + "{{b}}",
        "{% macro m(n) %}{% if n %}{% set _ = m(n - 1) ~ m(n - 1) %}{% endif %}{% endmacro %}{{ m(60) ~ b }}",
    ],
    ids=["loops", "text", "block", "list", "macro"],
)
def test_a_template_without_end_is_listed(project, template):
    test = {"vars": {"b": "0123456789"}, "assert": [{"type": "contains", "value": "a"}]}
    project.write(
        "p.yml", {"prompts": ["{{question}}"], "tests": [test | {"vars": {"question": template, **test["vars"]}}]}
    )

    assert "1,000,000 steps" in project.suffer(*IMPORT, "p.yml", exits=1, **capped(cpu_s=30)).stderr


@fault("An imported template loops or doubles without end", LISTED)
@pytest.mark.parametrize("template", ["{{ b | replace('0', b) }}", "{{ b | join(b) }}"], ids=["replace", "join"])
def test_a_filter_that_would_square_a_text_is_listed(project, template):
    test = {"vars": {"question": template, "b": "0" * 100_000}, "assert": [{"type": "contains", "value": "a"}]}
    project.write("p.yml", {"prompts": ["{{question}}"], "tests": [test]})

    assert "10,000,000 characters" in project.suffer(*IMPORT, "p.yml", exits=1, **capped()).stderr


@fault(
    "A pattern backtracks without end, in a check, a schema or a JSON path",
    "That check is unscored and the run is `error`. Other trials go on meanwhile.",
)
@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ({"type": "regex", "pattern": SLOW, "negate": True}, TEXT),
        ({"type": "json_schema", "schema": {"patternProperties": {SLOW: {"type": "string"}}}}, {TEXT: 1}),
        ({"type": "json_path", "path": "$[?match(@, '(a|aa)+')]", "negate": True}, [TEXT]),
    ],
    ids=["regex", "schema", "path"],
)
def test_a_slow_pattern_in_every_scenario_costs_a_few_seconds(project, check, answer):
    scenario = {"input": json.dumps(answer), "checks": [check]}
    set_up(project, {"s.yml": [scenario | {"scenario_id": f"s{number}"} for number in range(40)]})

    run = project.verdict(exits=3, **capped(2048))

    assert {each["status"] for each in run["scenarios"]} == {"unscored"}
    assert "took over" in run["scenarios"][0]["trials"][0]["scores"][0]["reason"]


@fault("Input within the limits needs more memory than there is", "Says so, and exits with 3.")
def test_running_out_of_memory_is_an_error(project):
    set_up(project, {"f.json": '{"context": [' + "[]," * 10 * MIB + "[]]}"})

    assert "ran out of memory" in project.suffer("eval", "--scenarios", "f.json", exits=3, **capped(400)).stderr


@fault("A repository has huge, endless, deep or explosive files", "`init` passes them over.")
def test_init_passes_over_what_it_cannot_read(project):
    project.write("agent.py", "def run(text):\n    return text\n")
    project.write("bot.py", "def run(text):\n    return " + "a." * 50_000 + "a\n")
    project.write("package.json", "[" * 100_000)
    project.write(".github/workflows/a.yml", f"# agentci/action@v1\n{bomb(9)}")
    huge(project.root / "chat_agent.py")
    endless(project.root / "main.py")

    project.suffer("init", "--yes", exits=0, **capped())

    assert "agent_entry: agent.py" in (project.root / ".agentci.yml").read_text()


@fault("A suite has 100,000 scenarios, which share checks and text through YAML aliases", "Loads it within 1.5 GiB.")
def test_the_limits_leave_room_for_a_very_large_suite(project):
    first = f"- {{input: Hi, checks: &checks [{{type: contains, value: Hi}}], expected: &text {'word ' * 200}}}\n"
    others = (f"- {{scenario_id: s{n}, input: Hi {n}, checks: *checks, expected: *text}}\n" for n in range(99_999))
    set_up(project, {"s.yml": first + "".join(others)})

    run = project.verdict("--only", "s99998", exits=0, **capped(1536, cpu_s=120))

    assert [each["scenario_id"] for each in run["scenarios"]] == ["s99998"]
