"""Nested lists, tuples and mappings."""

from collections.abc import Callable
from typing import Any

type Location = tuple[Any, ...]


def map_leaves(function: Callable[[Location, Any], Any], tree: Any, location: Location = ()) -> Any:
    """Return a copy of `tree` with `function(location, leaf)` for each leaf.

    A location is `location` followed by the keys and indexes that lead to the leaf.
    """
    if isinstance(tree, dict):
        return {name: map_leaves(function, item, (*location, name)) for name, item in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(map_leaves(function, item, (*location, i)) for i, item in enumerate(tree))
    return function(location, tree)


def list_leaves(tree: Any) -> list[Any]:
    """Return the values in `tree` that are not containers."""
    if isinstance(tree, dict | list | tuple):
        items = tree.values() if isinstance(tree, dict) else tree
        return [leaf for item in items for leaf in list_leaves(item)]
    return [tree]
