"""The one use of cloudpickle's internals: how it reduces a class that it pickles by value."""

import functools
from collections.abc import Callable
from typing import Any

import cloudpickle

CACHED_FUNCTION_TYPE: type = type(functools.cache(len))
_TRACKING_ID_INDEX = -2


class DefinitionPickler(cloudpickle.Pickler):
    """Pickles classes so that loading them always creates new ones.

    Cloudpickle would otherwise reuse a class that the process has, and overwrite its methods with
    copies: after `evaluate`, a notebook's own class would no longer see the notebook's globals.
    """

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CACHED_FUNCTION_TYPE):  # pickled by name, which no worker has
            function: Any = obj
            return _add_cache, (function.__wrapped__, function.cache_parameters())
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            arguments = list(reduced[1])
            arguments[_TRACKING_ID_INDEX] = None
            return reduced[0], tuple(arguments), *reduced[2:]
        return reduced


def _add_cache(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**parameters)(function)
