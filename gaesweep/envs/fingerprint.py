"""A hash of Python objects that is the same in every process.

A pickle is not: it holds file names, line numbers, set orders and random ids.
"""

import dis
import hashlib
import sys
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, LazyImportType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space

from gaesweep.envs.pickling import CACHED_FUNCTION_TYPE, DefinitionPickler

# Documentation, positions, annotations and caches, none of which changes what a class computes.
_IGNORED_ATTRIBUTES = {
    *("__doc__", "__firstlineno__", "__dict__", "__weakref__", "__slotnames__", "_abc_impl"),
    *("__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__"),
    *("__dataclass_fields__", "__static_attributes__"),
}
_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}


class Fingerprinter:
    """Hashes objects by what cloudpickle would send of them, the globals that they use included.

    Attributes:
        modules: The names of the modules that the hashed objects refer to or import.
        strings: The strings that they hold.
        names: The globals and attributes that lead to the object being hashed, for errors.
    """

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.strings: set[str] = set()
        self.names: list[str] = []
        self._digests: dict[int, tuple[Any, str]] = {}  # holds each object, so that ids stay unique

    def compute_digest(self, value: Any) -> str:
        """Return the hash of `value`. It raises what pickling raises for an unpicklable part."""
        if value is None or type(value) in (bool, int, float, complex, str):
            if isinstance(value, str):
                self.strings.add(value)
            return repr(value)
        if id(value) not in self._digests:
            self._digests[id(value)] = value, "cycle"
            digest = hashlib.sha256()
            for part in self._list_parts(value):
                digest.update(part if isinstance(part, bytes) else f"{part!a},".encode())
            self._digests[id(value)] = value, digest.hexdigest()
        return self._digests[id(value)][1]

    def _list_parts(self, value: Any) -> Iterator[str | bytes]:
        kind = type(value)
        yield kind.__qualname__
        if kind is bytes:
            yield value
        elif kind in (list, tuple):
            yield from map(self.compute_digest, value)
        elif kind in (set, frozenset):
            # The types go first: an enum refers to its members, so the order of a visit matters.
            yield from map(self.compute_digest, sorted(set(map(type, value)), key=repr))
            yield from sorted(map(self.compute_digest, value))
        elif kind in (dict, MappingProxyType):
            for key, item in value.items():
                yield from (self.compute_digest(key), self.compute_digest(item))
        elif kind is np.ndarray and not value.dtype.hasobject:
            yield from (f"{value.dtype} {value.shape}", value.tobytes())
        elif isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            yield value.__name__
        elif kind is CodeType:
            yield from self._list_code_parts(value)
        elif isinstance(value, type | FunctionType | CACHED_FUNCTION_TYPE) and is_importable(value):
            self.modules.add(value.__module__)
            yield get_import_name(value)
        elif isinstance(value, type):
            yield from (value.__qualname__, self.compute_digest((kind, *value.__bases__)))
            yield from self._list_named_parts(vars(value))
        elif kind is FunctionType:
            yield from self._list_function_parts(value)
        else:
            yield self.compute_digest(_reduce_object(value))

    def _list_named_parts(self, values: Any) -> Iterator[str]:
        for name in sorted(values.keys() - _IGNORED_ATTRIBUTES):
            self.names.append(name)
            yield from (name, self.compute_digest(values[name]))
            self.names.pop()

    def _list_function_parts(self, function: FunctionType) -> Iterator[str]:
        code, namespace = function.__code__, function.__globals__
        yield self.compute_digest((code, function.__defaults__, function.__kwdefaults__))
        yield from self._list_named_parts(vars(function))
        cells = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            cells[name] = cell.cell_contents if cell != type(cell)() else None
        yield from self._list_named_parts(cells)
        names = namespace.keys() & _list_globals(code)
        for name in names:
            if isinstance(namespace[name], LazyImportType):  # cloudpickle cannot take one either
                namespace[name] = namespace[name].resolve()
        yield from self._list_named_parts({name: namespace[name] for name in names})

    def _list_code_parts(self, code: CodeType) -> Iterator[str]:
        argument_count = code.co_argcount + code.co_kwonlyargcount
        yield repr((code.co_argcount, code.co_varnames[:argument_count]))
        # NOP marks a line, so formatting adds some. Jumps are therefore counted in instructions.
        bytecode: Any = dis.Bytecode(code)
        kept = [item for item in bytecode if item.opname not in ("NOP", "EXTENDED_ARG")]
        get_index = partial(bisect_left, [item.offset for item in kept])
        for entry in bytecode.exception_entries:
            yield repr(list(map(get_index, (entry.start, entry.end, entry.target))))
        for item, following in zip(kept, [*kept[1:], kept[-1]], strict=True):
            if following.opname == "STORE_NAME" and following.argval in _IGNORED_ATTRIBUTES:
                continue  # the line number or docstring of a class inside a function
            if item.opname == "IMPORT_NAME":
                self.modules.add(item.argval)
            argument = item.argval if item.jump_target is None else get_index(item.jump_target)
            yield from (item.opname, self.compute_digest(argument))


def get_import_name(value: Any) -> str:
    """Return `module:Name` for a class or function."""
    return f"{value.__module__}:{value.__qualname__}"


def is_importable(value: Any) -> bool:
    """Return whether another process can import the class or function `value` by its name."""
    name = getattr(value, "__module__", None)
    found = None if name == "__main__" else sys.modules.get(str(name))
    for part in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, part, None)
    is_builtin_type = isinstance(value, type) and name == "builtins"
    return found is value or is_builtin_type


def _list_globals(code: CodeType) -> Iterator[str]:
    yield from (item.argval for item in dis.get_instructions(code) if item.opname in _GLOBAL_LOADS)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_globals(constant)


def _reduce_object(value: Any) -> Any:
    """Return the plainer objects that determine `value`."""
    package = type(value).__module__.partition(".")[0]
    if isinstance(value, CACHED_FUNCTION_TYPE):
        return value.__wrapped__  # type: ignore[attr-defined]
    if package == "numba" and hasattr(value, "py_func"):
        return value.py_func, repr(getattr(value, "targetoptions", None))
    if package == "torch" and hasattr(value, "numpy"):
        return value.numpy(force=True)
    if isinstance(value, Space):  # sampling a space in the notebook is no edit
        return type(value), {k: v for k, v in vars(value).items() if k != "_np_random"}
    reducer = DefinitionPickler.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return reduced
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
