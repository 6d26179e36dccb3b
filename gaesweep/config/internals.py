"""The uses of Hydra's and OmegaConf's private API."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from omegaconf.basecontainer import BaseContainer


def create_value_parser(**decorators: Callable[..., Any]) -> Callable[[str], Any]:
    """Return a function that parses the text after an override's `=` into a value or a sweep.

    Args:
        decorators: By the name of a Hydra function, a decorator to apply to that function.
    """
    parser = OverridesParser.create()
    functions = parser.functions.functions
    functions.update({name: decorate(functions[name]) for name, decorate in decorators.items()})
    return lambda text: parser.parse_override(f"key={text}")._value


@contextmanager
def use_resolvers(resolvers: dict[str, Callable[..., Any]]) -> Iterator[None]:
    """Register OmegaConf `resolvers` for the block, then restore those of the caller."""
    previous = dict(BaseContainer._resolvers)
    try:
        for name, resolver in resolvers.items():
            OmegaConf.register_new_resolver(name, resolver, replace=True)
        yield
    finally:
        BaseContainer._resolvers.clear()
        BaseContainer._resolvers.update(previous)
