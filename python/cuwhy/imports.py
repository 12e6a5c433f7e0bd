"""Runs a function just after a module is imported, without importing that module."""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False  # Importing `typing` would add milliseconds to the start of every Python.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Callback = Callable[[ModuleType], None]


class _NotifyingLoader:
    """Stands in for a module's loader until the module runs, which then sees only its own."""

    def __init__(self, spec: ModuleSpec, notify: Callback) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._notify = notify

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._notify(module)


class _Watcher:
    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callback]] = {}
        # Numba's finder asks every other one in turn, this one included.
        self._searching: set[tuple[int, str]] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.callbacks or (search := (_thread.get_ident(), name)) in self._searching:
            return None
        self._searching.add(search)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._searching.discard(search)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _NotifyingLoader(spec, lambda module: self._notify(name, module))  # type: ignore[assignment]
        return spec

    def _notify(self, name: str, module: ModuleType) -> None:
        """The module may have changed its own `__name__`, as cuda.core does."""
        for callback in self.callbacks.pop(name, ()):
            callback(module)


_watcher = _Watcher()


def expect(name: str) -> None:
    """Follow a module's import, so that when_imported() may be called while that is under way."""
    if name not in sys.modules:
        _watcher.callbacks.setdefault(name, [])
        if _watcher not in sys.meta_path:
            sys.meta_path.insert(0, _watcher)


def when_imported(name: str, callback: Callback) -> None:
    """Call `callback` once with the module: now, if it has been imported already."""
    expect(name)
    if name in _watcher.callbacks:
        _watcher.callbacks[name].append(callback)
    else:
        callback(sys.modules[name])
