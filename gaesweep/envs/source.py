"""Everything of the user's own that determines an environment: code, definitions and data files.

Runs import from this snapshot, not from disk: an edit during a sweep cannot mislabel a run, and a
cluster needs no shared disk.
"""

import ast
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path

from gaesweep.config.ids import compute_digest

MISSING, OUTPUT = "missing", "output"
type FileSignature = tuple[int, ...]


@dataclass(frozen=True)
class Module:
    """A module's text. A namespace package has the path of its absent `__init__.py`."""

    path: str
    text: str

    @property
    def is_package(self) -> bool:
        return Path(self.path).name == "__init__.py"


@dataclass(frozen=True)
class Definitions:
    """Objects that no worker can import, such as a notebook's classes.

    Attributes:
        pickled: The objects by target, and the Gymnasium specs by id.
        digest: Identifies them in any process, unlike the pickle's bytes.
        modules: The names of the modules that they use.
    """

    pickled: bytes
    digest: str
    modules: list[str]


@dataclass(frozen=True)
class DataFile:
    """The state of a file that an environment reads.

    Attributes:
        path: Its absolute path. `DIRECTORY/*.SUFFIX` stands for the names of the matching files.
        digest: The content's SHA-256, MISSING, or OUTPUT if the environment writes the file.
        signature: What `stat` gave for that content, which saves hashing it again.
        is_late: Whether a run found it, after the probe had not.
    """

    path: str
    digest: str
    signature: FileSignature | None = None
    is_late: bool = False


class Quirk(StrEnum):
    """A departure from Gymnasium's conventions, which `make_env` corrects with an adapter."""

    IGNORES_SEED = "ignores_seed"
    REUSES_OBSERVATIONS = "reuses_observations"
    MISLABELS_DTYPE = "mislabels_dtype"
    MISSHAPES_OBSERVATIONS = "misshapes_observations"


@dataclass(frozen=True)
class Source:
    """A snapshot of an environment's source. That of an installed environment may be empty.

    Attributes:
        modules: The user's modules by name. The first is the one that the first target names.
        files: The module name of each Python file, by its path as a target spells it.
        roots: Directories to add to the import path.
        working_directory: Where the sweep was started.
        definitions: The objects that were defined in a notebook or script.
        data_files: The files that the environment reads, by `get_reference` of their paths.
        data_id: Identifies the data files that were known when this source was first used.
        quirks: What the probe found to need an adapter.
        namespace: Separates this from a copy of the same files that the same command names.
    """

    modules: dict[str, Module] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    roots: list[str] = field(default_factory=list)
    working_directory: str = field(default_factory=os.getcwd)
    definitions: Definitions | None = None
    data_files: dict[str, DataFile] = field(default_factory=dict)
    data_id: str | None = None
    quirks: frozenset[Quirk] = frozenset()
    namespace: str = ""

    @cached_property
    def code_id(self) -> str | None:
        """Identifies the code, whatever its location, comments and formatting."""
        texts = [module.text for module in self.modules.values()]
        reads_docstrings = any("__doc__" in text or "getdoc" in text for text in texts)
        normalized = (_normalize_code(text, reads_docstrings) for text in texts)
        parts = sorted(zip(self.modules, normalized, strict=True))
        if self.definitions:
            parts.append(("", self.definitions.digest))
        return compute_digest(self.namespace + json.dumps(parts), "s") if parts else None

    @property
    def id(self) -> str | None:
        """The `source` column: identifies the code and the data."""
        if self.data_id is None:
            return self.code_id
        return compute_digest(f"{self.code_id} {self.data_id}", "s")

    @property
    def base_directory(self) -> Path:
        """The directory against which data files are named, so that a project can move."""
        first = next(iter(self.modules.values()), None)
        directory = Path(first.path).parent if first else Path(self.working_directory)
        if os.path.isdir(self.working_directory):
            return directory
        # A cluster's worker has its copy of the data under its own working directory.
        return Path(os.path.abspath(os.path.relpath(directory, self.working_directory)))


def compute_data_id(data_files: Iterable[DataFile]) -> str | None:
    """Identify the inputs among `data_files` by name and content, whatever their directory."""
    ordered = sorted(data_files, key=lambda file: file.path)
    inputs = [(Path(file.path).name, file.digest) for file in ordered if file.digest != OUTPUT]
    return compute_digest(json.dumps(inputs), "d") if inputs else None


@cache
def _normalize_code(text: str, keeps_docstrings: bool) -> str:
    try:
        tree = ast.parse(text)
    except SyntaxError, ValueError:
        return text  # Importing it reports the error, with the user's own line.
    for node in () if keeps_docstrings else ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [statement for statement in node.body if not _is_inert(statement)]
    return ast.unparse(tree)


def _is_inert(statement: ast.stmt) -> bool:
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, ast.Pass)
