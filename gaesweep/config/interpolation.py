"""OmegaConf's interpolation, over the settings of one cell."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from omegaconf.resolvers import oc

from gaesweep.config.internals import use_resolvers
from gaesweep.config.keys import KWARG_PREFIX, is_argument_key, normalize_key
from gaesweep.config.paths import redact_embedded_paths, resolve_alias
from gaesweep.config.placeholders import Placeholder, hash_secret, redact_text
from gaesweep.config.trees import Location, list_leaves, map_leaves
from gaesweep.errors import InputError

_REFERENCE = re.compile(r"(?<!\\)\$\{\s*([\w.]+)\s*\}")
_STORABLE_TYPES = (str, int, float, bool, type(None))


def has_interpolation(value: Any) -> bool:
    """Return whether `value` contains `${`."""
    return any(isinstance(leaf, str) and "${" in leaf for leaf in list_leaves(value))


class Interpolator:
    """Resolves the interpolations in settings. Create one with `open_interpolator`."""

    def __init__(self) -> None:
        self._config = OmegaConf.create()
        self._settings: dict[str, Any] = {}
        self._variables: dict[str, str] = {}

    def set_settings(self, settings: Mapping[str, Any]) -> None:
        """Set the unresolved value of every key. Only changed keys cost time."""
        if settings.keys() != self._settings.keys():
            self._config, self._settings = OmegaConf.create(), {}
        changed: tuple[str, ...] = ()
        for key, value in settings.items():
            if self._settings.get(key, ...) is not value or key.startswith(changed):
                with self._convert_errors(key):
                    node = map_leaves(_normalize_references, value)
                    OmegaConf.update(self._config, _get_path(key), node, merge=False)
                changed += (f"{_get_path(key)}.",)
        self._settings = dict(settings)

    def resolve_key(self, key: str) -> Any:
        """Return the value of `key`. An argument that used `oc.env` is a Placeholder."""

        def resolve_leaf(location: Location, leaf: Any) -> Any:
            if not has_interpolation(leaf):
                return leaf
            value = self._resolve_location(location)
            if not self._variables or not is_argument_key(key):
                return value
            names = [part for part in location[1:] if isinstance(part, str)]
            if key.startswith(KWARG_PREFIX) or names[-1:] not in ([], ["_target_"]):
                return self.resolve_secret(location, redact_embedded_paths(leaf))
            if not isinstance(value, str):
                raise InputError(
                    f"{key} cannot take its arguments from one ${{oc.env:...}}, since their names "
                    "would not be stored. Give each argument its own interpolation."
                )
            return value

        return map_leaves(resolve_leaf, self._settings[key], (key,))

    def resolve_secret(self, location: Location, expression: str) -> Placeholder:
        """Resolve `expression`, which is at `location`: a key, then keys and indexes within it."""
        value = self._resolve_location(location)
        return Placeholder(value, hash_secret(value), expression, location, self._variables)

    def _resolve_location(self, location: Location) -> Any:
        key, *parts = location
        self._variables = {}
        with self._convert_errors(key):
            value = reduce(getitem, [*_get_path(key).split("."), *parts], self._config)
            return map_leaves(_convert_resolved_value, value)

    def read_variable(self, name: str, *default: Any) -> str | None:
        """Resolve `${oc.env:name,default}`, and record the variable if it is set."""
        if name in os.environ:
            self._variables[name] = os.environ[name]
        return oc.env(name, *default)

    def redact_variables(self, text: str) -> str:
        """Return `text` without the environment variables that the last value read."""
        return redact_text(text, [Placeholder([], "", "", variables=self._variables)])

    @contextmanager
    def _convert_errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except (OmegaConfBaseException, RecursionError, TypeError) as error:
            reason = str(error).partition("\n    full_key")[0]
            reason = re.sub(r"^\w+ raised while resolving interpolation: ", "", reason).strip('".')
            reason = self.redact_variables(reason)
            raise InputError(f"Cannot resolve the interpolation in {key}: {reason}.") from None


@contextmanager
def open_interpolator() -> Iterator[Interpolator]:
    """Yield an Interpolator, with gaesweep's resolvers registered until the block ends."""
    interpolator, now = Interpolator(), time.localtime()
    resolvers: dict[str, Callable[..., Any]] = {
        "oc.env": interpolator.read_variable,
        "tuple": lambda *items: items,
        "directory": resolve_alias,
        "now": lambda pattern: time.strftime(pattern, now),
    }
    if not HydraConfig.initialized():  # else the calling application's own resolver applies
        resolvers["hydra"] = _get_hydra_value
    with use_resolvers(resolvers):
        yield interpolator


def resolve_settings(settings: Mapping[str, Any], key: str) -> Any:
    """Return the resolved value of `key` among the unresolved `settings`."""
    if not has_interpolation(settings[key]):
        return settings[key]
    with open_interpolator() as interpolator:
        interpolator.set_settings(settings)
        return interpolator.resolve_key(key)


def _get_hydra_value(path: str) -> str:
    if path != "runtime.cwd":
        raise InputError(f"of Hydra's own settings only runtime.cwd exists here, got {path}")
    return os.getcwd()


def _get_path(key: str) -> str:
    return "env.id" if key == "env" else key


def _normalize_references(_: Location, leaf: Any) -> Any:
    """`${λ}` and `${env}` mean what those keys mean in an override."""
    if not isinstance(leaf, str):
        return leaf
    return _REFERENCE.sub(lambda match: f"${{{_get_path(normalize_key(match[1]))}}}", leaf)


def _convert_resolved_value(_: Location, leaf: Any) -> Any:
    if OmegaConf.is_config(leaf):
        container = OmegaConf.to_container(leaf, resolve=True, throw_on_missing=True)
        return map_leaves(_convert_resolved_value, container)
    if isinstance(leaf, os.PathLike):
        return os.fspath(leaf)
    if type(leaf) not in _STORABLE_TYPES:
        raise TypeError(f"a setting cannot be of type {type(leaf).__name__}")
    return leaf
