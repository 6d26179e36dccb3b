"""Reading a user's YAML file, with limits on its size and errors that name it."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from yaml import Node, ScalarNode, SequenceNode

from gaesweep.errors import InputError

MAX_BYTES = 1_000_000


@contextmanager
def wrap_file_errors(label: str) -> Iterator[None]:
    """Raise any failure to read or use a YAML file as an InputError that starts with `label`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{label}: {error.strerror}.") from None
    except yaml.reader.ReaderError:
        raise InputError(f"{label}: the file is not UTF-8 text; save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{label}, line {line}: {error.problem}.") from None
    except RecursionError:
        raise InputError(f"{label}: a value contains itself.") from None
    except ValueError as error:
        raise InputError(f"{label}: {error}") from None


def read_limited_bytes(path: Path) -> bytes:
    """Return the content of `path`, or raise InputError if it exceeds MAX_BYTES."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES:,} bytes.")
    return content


def load_yaml(content: bytes, loader_class: type[yaml.SafeLoader | yaml.CSafeLoader]) -> Any:
    """Parse `content` with `loader_class`, unless its aliases expand to over MAX_BYTES."""
    loader = loader_class(content)
    root = loader.get_single_node()
    if root is None:
        return None
    if _measure_node(root, {}) > MAX_BYTES:
        raise InputError(f"its aliases expand to more than the limit of {MAX_BYTES:,} bytes.")
    return loader.construct_document(root)


def _measure_node(node: Node, sizes: dict[int, int]) -> int:
    if isinstance(node, ScalarNode):
        return len(node.value) + 1
    if id(node) not in sizes:
        children = node.value if isinstance(node, SequenceNode) else chain(*node.value)
        sizes[id(node)] = 1 + sum(_measure_node(child, sizes) for child in children)
    return sizes[id(node)]
