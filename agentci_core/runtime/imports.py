"""Runs code once the user's program has imported a module, and never imports it on the program's behalf."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_waiting: dict[str, list[Callable[[ModuleType], object]]] = {}


def when_imported(name: str, callback: Callable[[ModuleType], object]) -> None:
    """Calls `callback` with the module once it has been imported, which may be at once."""
    if module := sys.modules.get(name):
        callback(module)
        return
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _waiting.setdefault(name, []).append(callback)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _waiting or name in _finding:
            return None
        _finding.add(name)  # another finder may ask all the others, as this one does
        try:
            for finder in list(sys.meta_path):
                if spec := hasattr(finder, "find_spec") and finder.find_spec(name, path, target):
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(spec, spec.loader)  # type: ignore[assignment]
                    return spec
        finally:
            _finding.discard(name)
        return None


class _Loader:
    def __init__(self, spec: ModuleSpec, loader: Any) -> None:
        self._spec, self._loader = spec, loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for callback in _waiting.pop(self._spec.name, ()):
            callback(module)


_finder = _Finder()
_finding: set[str] = set()
