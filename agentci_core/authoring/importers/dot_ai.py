"""Converts dot-ai-evals: `golden_set.json` has each task's examples, and `rubrics.yaml` beside it the metrics."""

from pathlib import Path

from agentci_core.authoring.drafts import AGREES
from agentci_core.authoring.importers.common import NO_EQUIVALENT, input_fields, weighted
from agentci_core.authoring.importers.conversion import Check, Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import each, get, holding, mapping, number, read_items, text
from agentci_core.authoring.scenario_file import Draft
from agentci_core.suite.readers.source import LocatedValue

_GOLDENS, _RUBRICS = "golden_set.json", "rubrics.yaml"
_CHECKS: dict[str, Check] = {
    **{name: {"type": name} for name in ("argument_accuracy", "context_precision", "faithfulness", "task_completion")},
    "hallucination_rate": {"type": "hallucination"},
    "slot_filling_accuracy": {"type": "llm_judge", "prompt": "Every slot in the answer has the right value."},
}


def convert(conversion: Conversion, path: Path) -> None:
    given = _tasks(conversion, path)
    if any(isinstance(task.value, list) for task in given.values()):
        examples, rubrics = given, path.with_name(_RUBRICS)
        tasks = _tasks(conversion, rubrics) if rubrics.exists() else {}
    else:
        examples, tasks = _tasks(conversion, path.with_name(_GOLDENS)), given
    for name, task in tasks.items():
        if not (name in examples and examples[name].value):
            conversion.refuse(task, f"task {name}", "It has no example for its metrics to score.")
    if len(examples) > 1:
        conversion.note("Each task is a function of its own. Run one with --agent FILE:FUNCTION --tag TASK.")
    for name, listed in examples.items():
        task = tasks.get(name, holding(listed, None))
        checks = []
        for metric in each(get(task, "metrics")):
            with conversion.attempt(metric, f"metric {text(get(metric, 'name'))}"):
                checks += conversion.valid([_check(conversion, metric)])
        if len(examples) == 1 and (file := text(get(task, "file_path"))):
            conversion.agent = f"{file}:{text(get(task, 'entry')) or 'main'}"
        for example in each(listed):
            with conversion.attempt(example, "example"):
                expected = text(get(example, "expected"))
                if expected and name not in tasks:
                    conversion.note(f"No {_RUBRICS} has the task's metrics. A judge compares answers with `expected`.")
                tags = [name, *(text(tag) for tag in each(get(example, "tags")))]
                draft: Draft = {"description": text(get(task, "purpose")), "tags": tags}
                draft |= input_fields(get(example, "input").value, expected)
                draft |= {"expected": expected, "checks": [AGREES] if expected and name not in tasks else checks}
                conversion.add(example, draft, name=text(get(example, "id")))


def _tasks(conversion: Conversion, path: Path) -> dict[str, LocatedValue]:
    found = [get(document, "tasks") for document in read_items(conversion.reading(path))]
    return {name: tasks.part(name) for tasks in found for name in mapping(tasks)}


def _check(conversion: Conversion, metric: LocatedValue) -> Check:
    name = text(get(metric, "name"))
    if name in ("latency_p50", "latency_p95"):
        raise UnconvertibleError(f"It is about the whole suite. Set `limits.{name}_ms` in the config.")
    if name not in _CHECKS:
        raise UnconvertibleError(NO_EQUIVALENT)
    least, weight = number(get(metric, "threshold"), 0), number(get(metric, "weight"), 1)
    conversion.note("Each example must reach a metric's threshold. There is no threshold on their mean.")
    return weighted(_CHECKS[name] | ({"threshold": least} if least else {}), weight)
