"""Importing the user's modules and definitions from a snapshot of their source."""

import importlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import cache, partial
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from itertools import takewhile
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import gymnasium

from gaesweep.envs.installation import is_local
from gaesweep.envs.source import Module, Source

_definition_loaders: list[Callable[[], dict[str, Any]]] = []  # one for each open block


class _Loader(SourceLoader):
    def __init__(self, module: Module) -> None:
        self._module = module

    def get_filename(self, fullname: str) -> str:
        return self._module.path

    def get_data(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def get_source(self, fullname: str) -> str:
        return self._module.text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._module.text, self._module.path, "exec", dont_inherit=True)

    def get_resource_reader(self, fullname: str) -> Any:
        on_disk = importlib.machinery.SourceFileLoader(fullname, self._module.path)
        return on_disk.get_resource_reader(fullname)


class _Finder(MetaPathFinder):
    def __init__(self, source: Source) -> None:
        self._modules = source.modules

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if (module := self._modules.get(name)) is None:
            return None
        loader: Any = _Loader(module)  # typeshed asks for load_module, which Python has dropped
        return spec_from_file_location(name, module.path, loader=loader)


class _DraftFinder(_Finder):
    """Defers to directories that the user's code puts first on the path, as Python would."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._first = sys.path[0]
        importlib.invalidate_caches()  # a relative directory may have meant another one before

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        ahead = list(takewhile(lambda entry: entry is not self._first, sys.path))
        spec = PathFinder.find_spec(name.partition(".")[0], ahead)
        return None if spec and spec.origin else super().find_spec(name, path, target)


@contextmanager
def use_source_snapshot(source: Source, *, is_draft: bool = False) -> Iterator[None]:
    """Import the user's modules anew from `source`, in its working directory, within the block.

    Args:
        source: The snapshot.
        is_draft: Whether it comes from reading the code alone, and so misses changes to `sys.path`.
    """
    finder = _DraftFinder(source) if is_draft else _Finder(source)
    path, registry = list(sys.path), dict(gymnasium.registry)
    hidden = {name: sys.modules.pop(name) for name in source.modules if name in sys.modules}
    before = set(sys.modules)
    sys.meta_path.insert(0, finder)
    sys.path.extend(source.roots)
    _definition_loaders.append(cache(partial(_load_definitions, source)))
    try:
        with chdir(source.working_directory if os.path.isdir(source.working_directory) else "."):
            yield
    finally:
        _definition_loaders.pop()
        local = {*source.modules, *find_local_modules(set(sys.modules) - before)}
        for name in local:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)
        sys.meta_path.remove(finder)
        sys.path[:] = path
        # An installed package registers its ids only once, so those have to stay.
        for name in gymnasium.registry.keys() - registry.keys():
            entry_point = gymnasium.registry[name].entry_point
            module_name = getattr(entry_point, "__module__", str(entry_point).partition(":")[0])
            if module_name in local or module_name == "__main__":
                del gymnasium.registry[name]
        gymnasium.registry.update(registry)


def get_definitions() -> dict[str, Any]:
    """Return the current snapshot's objects by target. The first call registers its ids."""
    return _definition_loaders[-1]() if _definition_loaders else {}


def _load_definitions(source: Source) -> dict[str, Any]:
    objects, specs = pickle.loads(source.definitions.pickled) if source.definitions else ({}, {})
    gymnasium.registry.update(specs)
    return objects


def find_local_modules(names: set[str]) -> dict[str, str]:
    """Return the paths of those imported modules `names` that are the user's own."""
    modules = {name: sys.modules[name] for name in sorted(names)}
    specs = {
        name: vars(module).get("__spec__")
        for name, module in modules.items()
        if isinstance(module, ModuleType)
    }
    origins = {name: spec.origin or "" for name, spec in specs.items() if spec}
    return {name: os.path.abspath(path) for name, path in origins.items() if is_local(name, path)}
