"""Identifying the machine code that Numba would generate for a function."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from enum import EnumType
from types import CodeType, FunctionType, ModuleType
from typing import Any


def compute_function_fingerprint(function: Callable[..., Any]) -> str:
    """Hash `function` with the functions and constants that it names, which Numba compiles in."""
    return hashlib.sha256(b"\0".join(_describe_value(function, (), set()))).hexdigest()[:16]


def _describe_value(value: Any, names: tuple[str, ...], visited: set[Any]) -> Iterator[bytes]:
    """`names` are those that the referring code uses, which may be attributes of a module."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType | ModuleType):
        yield value.__name__.encode()
        if (value, names) in visited:
            return
        visited.add((value, names))
    if isinstance(value, FunctionType):
        names = _list_names(value.__code__)
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        used_globals = [value.__globals__.get(name) for name in names]
        for part in (value.__code__, value.__defaults__, *closure, *used_globals):
            yield from _describe_value(part, names, visited)
    elif isinstance(value, ModuleType):
        for name in ("__version__", *names):
            yield from _describe_value(vars(value).get(name), names, visited)
    elif isinstance(value, CodeType):
        yield value.co_code + repr(value.co_names).encode()
        for constant in value.co_consts:
            yield from _describe_value(constant, names, visited)
    elif isinstance(value, EnumType):  # pickled by name, without its values
        yield repr(value.__members__).encode()
    else:
        try:
            yield pickle.dumps(value)
        except Exception:  # Numba cannot compile such a value in either
            yield type(value).__name__.encode()


def _list_names(code: CodeType) -> tuple[str, ...]:
    nested = (_list_names(value) for value in code.co_consts if isinstance(value, CodeType))
    return sum(nested, code.co_names)
