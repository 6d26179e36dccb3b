"""Which files an environment's source came from, recorded without their absolute paths."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Self

from gaesweep.config.ids import compute_digest


@dataclass(frozen=True)
class Origin:
    """The source that a command found for an environment.

    Attributes:
        env: The `env` column.
        wrappers: The `env.wrappers` column.
        source: The `source` column.
        display_path: The files that the command named, for labels.
        path_digests: Digests of their relative and absolute paths. Either may change while the
            other stays, when the project is moved or the command is run from elsewhere.
        cells: The ids of the cells that have this source.
        variants: Digests of what else selects the source, such as the data files that the
            environment's arguments name. Origins with disjoint variants coexist.
    """

    env: str
    wrappers: str
    source: str
    display_path: str
    path_digests: list[str]
    cells: list[str]
    variants: list[str] = field(default_factory=list)

    @classmethod
    def from_files(
        cls,
        env: str,
        wrappers: str,
        source: str,
        files: Iterable[str],
        cells: list[str],
        variants: Iterable[str] = (),
    ) -> Self:
        """Return the origin of the Python `files`, spelled as the command spelled them.

        Args:
            env: The `env` column.
            wrappers: The `env.wrappers` column.
            source: The `source` column.
            files: The paths of the environment's and the wrappers' files.
            cells: The ids of the cells that have this source.
            variants: Digests of what else selects the source.
        """
        absolute = [os.path.realpath(os.path.expanduser(file)) for file in files]
        relative = [os.path.relpath(path) for path in absolute]
        digests = compute_path_digests([" ".join(relative), " ".join(absolute)])
        display_path = " ".join(map(shorten_path, relative))
        return cls(env, wrappers, source, display_path, digests, cells, list(variants))

    @property
    def key(self) -> tuple[str, str, str]:
        return self.env, self.wrappers, self.source

    def replaces(self, other: Origin) -> bool:
        """Return whether this is the same source as `other`, or a version of the same files."""
        has_same_files = not set(self.path_digests).isdisjoint(other.path_digests)
        is_same_env = (self.env, self.wrappers) == (other.env, other.wrappers)
        is_same_variant = not (self.variants and other.variants) or bool(
            set(self.variants) & set(other.variants)
        )
        return is_same_env and (self.source == other.source or (has_same_files and is_same_variant))


def compute_path_digests(paths: Iterable[str]) -> list[str]:
    """Return a digest of each of `paths`."""
    return [compute_digest(path, "p") for path in paths]


def shorten_path(path: str) -> str:
    """Return the last two components of `path` if it is outside the working directory.

    A relative path that climbs to the root reveals as much as an absolute one.
    """
    pure = PurePath(path)
    if not pure.is_absolute() and os.pardir not in pure.parts:
        return path
    names = [part for part in pure.parts if part not in (os.pardir, pure.anchor)]
    is_in_home = names[-3:-2] in (["home"], ["Users"])
    return f"~/{pure.name}" if is_in_home else "/".join(names[-2:])
