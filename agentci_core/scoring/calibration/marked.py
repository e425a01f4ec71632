"""What judges are asked about a trial that someone marked right or wrong as a whole."""

from collections.abc import Iterator

from agentci_core.model.scenario import RUBRIC, Scenario, Turn
from agentci_core.redaction import excerpt
from agentci_core.scoring.calibration.examples import Mark
from agentci_core.scoring.judges.checks import PanelCheck
from agentci_core.scoring.judges.measures import Measure
from agentci_core.scoring.judges.prompts import Question

_COMPARED_CHARACTERS = 2000


def still_applies(mark: Mark, scenario: Scenario | None) -> bool:
    """A new rubric is what marks are there to try. A new input makes the answer one to another question."""
    if scenario is None or not scenario.opening:
        return scenario is not None
    return excerpt(scenario.opening, _COMPARED_CHARACTERS) == excerpt(mark.asked, _COMPARED_CHARACTERS)


def judged_measure(scenario: Scenario, min_score: float) -> Measure | None:
    """All that the gate puts to the panel about this scenario, as one rubric."""
    measures = [*_measures(scenario, min_score)]
    questions = [question for measure in measures for question in _questions(measure, "")]
    for number, turn in enumerate(scenario.turns, 1):
        measures += (own := [*_measures(turn, min_score)])
        where = f"Of the agent's reply in turn {number}: "
        questions += [question for measure in own for question in _questions(measure, where)]
    return Measure(RUBRIC, measures[0].threshold, tuple(questions)) if measures else None


def _measures(owner: Scenario | Turn, min_score: float) -> Iterator[Measure]:
    if owner.rubric:
        yield Measure.of_rubric(owner.rubric, min_score)
    yield from (Measure.of_check(check, min_score) for check in owner.checks if isinstance(check, PanelCheck))


def _questions(measure: Measure, where: str) -> Iterator[Question]:
    for question in measure.questions:
        if measure.negate:
            yield Question(f"not {question.name}", f"{where}This is false: {question.text}", question.weight)
        else:
            yield Question(question.name, where + question.text, question.weight, question.share_of)
