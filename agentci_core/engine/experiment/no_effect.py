"""Notices a variant that may change nothing which the agent sees. It would be found no worse, and mislead."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from agentci_core.redaction.env_search import is_env_file, project_files
from agentci_core.suite.config import repository_root
from agentci_core.suite.variants import AGENT_KEYS, VariantSuite
from agentci_core.support.units import listed

_LARGEST_FILE, _MOST_BYTES = 2**20, 2**26
_CHOOSES_A_MODEL = r"(?i)model|llm|deployment"
_READ_BY_LIBRARIES = r"(?i)_(API_KEY|API_BASE|BASE_URL|PROXY)$|^(PYTHON|NODE_|AWS_)|^PATH$"


def unmentioned_variables(variants: Sequence[VariantSuite]) -> set[str]:
    """Returns the variants' variables whose names are in none of the project's files, and so may be misspelt."""
    settings = "".join(variant.suite.config.model_dump_json(include=set(AGENT_KEYS)) for variant in variants)
    names = {name for variant in variants for name in variant.env if not re.search(_READ_BY_LIBRARIES, name)}
    names -= _mentioned(names, settings.encode())
    suite, bytes_left = variants[0].suite, _MOST_BYTES
    for path in project_files(suite.root, repository_root(suite.root), named=_may_be_read):
        if not names or bytes_left < 0:
            return set()
        with suppress(OSError):
            if path != suite.config_file and path.is_file() and path.stat().st_size <= _LARGEST_FILE:
                content = path.read_bytes()
                bytes_left -= len(content)
                names -= _mentioned(names, content)
    return names


def _may_be_read(name: str) -> bool:
    """Leaves out the files that only set a variable, and reports, which name those of an earlier experiment."""
    return not (is_env_file(name) or name.endswith((".md", ".html", ".txt", ".json", ".log")))


def _mentioned(names: Collection[str], content: bytes) -> set[str]:
    """Ignores case, as pydantic-settings does."""
    lower = content.lower()
    return {name for name in names if re.search(rf"\b{name.lower()}\b".encode(), lower)}


def warn_of(variant: VariantSuite, unmentioned: Collection[str]) -> str | None:
    if names := [f"`{name}`" for name in variant.env if name in unmentioned]:
        return f"`{variant.name}` sets {listed(names)}, which no file of the project mentions. Check the spelling."
    return None


def choosers(variant: VariantSuite, reference: VariantSuite) -> list[str]:
    """Lists the variables that differ between the two, and whose names say that they choose a model."""
    changed = (key for key in {**reference.env, **variant.env} if variant.env.get(key) != reference.env.get(key))
    return [key for key in changed if re.search(_CHOOSES_A_MODEL, key)]


def other_model_warning(
    variant: VariantSuite, reference: VariantSuite, models: Sequence[str], reference_models: Sequence[str]
) -> str | None:
    """Says why the variant's answers may come from another model than the one that it names, as from a fallback."""
    name = f"`{variant.name}`"
    for key in choosers(variant, reference):
        if models and reference.env.get(key) in reference_models and variant.env.get(key) not in (None, *models):
            return (
                f"{name} got no answer from the model that `{key}` names, but from {listed(models)}. "
                "If that is a fallback, the finding is about the fallback."
            )
        if reference_models and set(reference_models) < set(models):
            return (
                f"{name} also called {listed(reference_models)}, as `{reference.name}` did, although `{key}` differs. "
                "If that is a fallback, the finding is about both models together."
            )
    return None


def no_effect_warning(
    variant: VariantSuite,
    reference: VariantSuite,
    unmentioned: Collection[str],
    *,
    same_models: Sequence[str] | None,
    same_answers: bool,
) -> str | None:
    """Says why the variant may be the reference under another name. `same_models` is None if they called others."""
    name, first = f"`{variant.name}`", f"`{reference.name}`"
    if variant.env == reference.env and variant.suite.config.model_dump() == reference.suite.config.model_dump():
        return f"{name} has the same settings as {first}, so any difference between them is noise."
    if same_models is None:
        return None
    if same_models and (keys := [f"`{key}`" for key in choosers(variant, reference)]):
        return (
            f"{name} called the same model as {first} ({listed(same_models)}), although {listed(keys)} differs. "
            "Check that the agent reads that variable, that nothing replaces it, and that no fallback answers instead."
        )
    if warning := warn_of(variant, unmentioned):
        return f"{warning} It may be the same agent as {first}."
    if same_answers:
        return f"{name} gave the same answers as {first}, word for word. Check that its change reaches the agent."
    return None
