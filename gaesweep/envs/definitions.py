"""Sending workers the classes, factories and registered ids of a notebook or script."""

import io
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from gaesweep.config.ids import compute_digest
from gaesweep.envs.source import Definitions
from gaesweep.errors import InputError
lazy from gaesweep.envs.fingerprint import Fingerprinter, get_import_name, is_importable
lazy from gaesweep.envs.pickling import DefinitionPickler

_MAIN = "__main__"


def collect_definitions(
    targets: Iterable[str],
    objects: Mapping[str, Any],
    is_builtin_spec: Callable[[Any], bool],
) -> Definitions | None:
    """Return what this process has for `targets` and a worker lacks, or None if that is nothing.

    Args:
        targets: The environment's id, then its wrappers' targets.
        objects: The classes and factories that the user passed, by target.
        is_builtin_spec: Tells whether a Gymnasium spec is one that a new process has.
    """
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    found, ids = {}, []
    for target in targets:
        module_name, _, name = target.rpartition(":")
        value = objects.get(target)
        if value is None and module_name == _MAIN:
            value = getattr(sys.modules[_MAIN], name, None)
        if callable(value):
            if not (is_importable(value) and target == get_import_name(value)):
                found[target] = value
        elif module_name in ("", _MAIN) and name in registry:
            ids.append(name)
        elif module_name == _MAIN:
            raise InputError(
                f"env: {name} is not defined here; call gaesweep.run from the notebook or script "
                "that defines it"
            )
    ids = [name for name in ids if not is_builtin_spec(registry[name])]
    return _serialize_definitions(found, ids, registry, is_builtin_spec) if found or ids else None


def _serialize_definitions(
    objects: dict[str, Any],
    ids: list[str],
    registry: Mapping[str, Any],
    is_builtin_spec: Callable[[Any], bool],
) -> Definitions:
    fingerprinter, specs, pickled = Fingerprinter(), {}, io.BytesIO()
    fingerprinter.strings.update(ids)
    try:
        digests = [fingerprinter.compute_digest(list(objects.values()))]
        # A factory may call gymnasium.make with another id that was registered here.
        checked: set[str] = set()
        while names := sorted(fingerprinter.strings & registry.keys() - checked):
            checked.update(names)
            for name in names:
                if not is_builtin_spec(registry[name]):
                    specs[name] = _bind_entry_point(registry[name], fingerprinter.modules)
                    digests.append(fingerprinter.compute_digest(specs[name]))
        DefinitionPickler(pickled).dump((objects, specs))
    except (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError) as error:
        user = f"it uses {fingerprinter.names[-1]}, which" if fingerprinter.names else "it"
        raise InputError(
            f"env: cannot send {', '.join([*objects, *ids])} to a worker: {user} cannot be "
            f"pickled ({error}); create that object in the environment's __init__"
        ) from None
    digest = compute_digest(" ".join(digests), "o")
    return Definitions(pickled.getvalue(), digest, sorted(fingerprinter.modules))


def _bind_entry_point(spec: Any, modules: set[str]) -> Any:
    """Replace an entry point in `__main__` by its object, and add any other's to `modules`."""
    entry_point = spec.entry_point
    if isinstance(entry_point, str):
        module_name, _, name = entry_point.partition(":")
        modules.add(module_name)
        if module_name == _MAIN:
            entry_point = getattr(sys.modules[_MAIN], name)
    return replace(spec, entry_point=entry_point, vector_entry_point=None)
