"""AgentCI: a quality gate for LLM agents.

`evaluate` runs a suite from Python. Each public name is imported at its first use, since every command and every
agent's process imports this file.
"""

TYPE_CHECKING = False  # type checkers take it for true, and it spares the import of `typing`
if TYPE_CHECKING:
    from agentci_core.api import evaluate, evaluate_async
    from agentci_core.model.run import Run, ScenarioResult
    from agentci_core.model.trial import Trial
    from agentci_core.model.verdict import Status, Verdict
    from agentci_core.support.errors import AgentCIError, EvaluationError, InputError
else:
    _MODULES = {
        "api": ("evaluate", "evaluate_async"),
        "model.run": ("Run", "ScenarioResult"),
        "model.trial": ("Trial",),
        "model.verdict": ("Status", "Verdict"),
        "support.errors": ("AgentCIError", "EvaluationError", "InputError"),
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> "list[str]":
        return [*globals(), *__all__]


__all__ = [
    "AgentCIError",
    "EvaluationError",
    "InputError",
    "Run",
    "ScenarioResult",
    "Status",
    "Trial",
    "Verdict",
    "evaluate",
    "evaluate_async",
]
