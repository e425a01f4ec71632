"""Judging in-process, against the fake model server."""

from contextlib import asynccontextmanager
from pathlib import Path

from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.config import Config
from agentci_core.model.scenario import Scenario
from agentci_core.model.suite import Suite
from agentci_core.model.trial import Answer
from agentci_core.scoring.judges.judging import start_judging
from tests.helpers.fake_model import Reply

DOWN = Reply(status=404, text="no such model")
ECHO = "def run(request):\n    return request['messages'][-1]['content']\n"


def rubric(*names, **more):
    return {"criteria": [{"name": name} for name in names or ["quality"]], **more}


def scenario(scenario_id="refund", **fields):
    defaults = {"conversation": [{"role": "user", "content": "I want my money back."}]}
    return Scenario(scenario_id=scenario_id, **defaults | ({} if "checks" in fields else {"rubric": rubric()}) | fields)


def check(kind, **fields):
    return kind(name=kind.model_fields["type"].default, **fields)


def suite_with(*, baselines=None, **judges):
    judges.setdefault("models", ["a"])
    for key in ("models", "fallbacks"):
        judges[key] = [f"openai/{name}" for name in judges.get(key, [])]
    for key in judges.keys() & {"screen_model", "tiebreaker_model"}:
        judges[key] = f"openai/{judges[key]}"
    config = Config(judges=judges, baselines=baselines or {})
    return Suite(name="test", config=config, root=Path(), config_file=None, cases=[], files=[])


@asynccontextmanager
async def judging(*, cache=None, **settings):
    async with open_models(Ledger(None), concurrency=None, cache_folder=cache) as models:
        yield await start_judging(suite_with(**settings), models)


async def score(judges, case=None, answer="Refund started.", *, index=0, allow_screen=True, allow_fallback=True):
    case = case or scenario()
    answer = Answer(output=answer) if isinstance(answer, str) else answer
    return await judges.score(
        case, answer, index=index, ticket=case.scenario_id, allow_screen=allow_screen, allow_fallback=allow_fallback
    )


async def judge_once(case=None, answer="Refund started.", *, index=0, allow_fallback=True, **settings):
    async with judging(**settings) as judges:
        return await score(judges, case, answer, index=index, allow_fallback=allow_fallback)


def grade(request, scores):
    """The reply that gives `scores`: one for all criteria, or a list with one for each. A Reply stays as it is."""
    if isinstance(scores, Reply):
        return scores
    keys = list(request.schema["properties"])
    each = scores if isinstance(scores, list) else [scores] * len(keys)
    return {key: {"explanation": f"{request.model} gives {s}", "score": s} for key, s in zip(keys, each, strict=True)}


def votes(**by_model):
    """A script in which each model always gives the same scores. Embeddings get the server's default."""
    return lambda request: None if request.embedding else grade(request, by_model[request.model])


def asked(fake_model):
    return sorted(request.model for request in fake_model.requests if not request.embedding)
