"""Keeps a suite's drift watch in any store, as the only baseline of a suite of its own. So no push can age it out."""

from dataclasses import dataclass

from agentci_core.baselines.store import BaselineStore
from agentci_core.model.baseline import Baseline


@dataclass(frozen=True)
class WatchStore:
    store: BaselineStore
    suite: str
    repository: str = ""
    """Tells apart the repositories that share a store. Baselines have their commits for that."""

    @property
    def name(self) -> str:
        return f"{self.suite} (drift watch{f' of {self.repository}' if self.repository else ''})"

    def load(self) -> Baseline | None:
        return self.store.latest(self.name)

    def save(self, reference: Baseline) -> None:
        self.store.save(reference.model_copy(update={"suite": self.name, "commit": None}))
