"""The installed packages that an environment's results depend on."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from types import LazyImportType, ModuleType

from gymnasium import Env

from gaesweep.envs.source import Source

_NOT_SIMULATORS = {
    *("gaesweep", "numpy", "scipy", "pandas", "matplotlib", "numba", "torch"),
    *("stable_baselines3", "typing_extensions", "packaging", "pygame", "imageio"),
}


def find_simulator_versions(env: Env, source: Source) -> dict[str, str]:
    """Return the versions of Gymnasium and of the packages that the modules of `env` use."""
    modules = {"gymnasium"}
    for base in type(env.unwrapped).__mro__[:-1]:  # not `object`: MuJoCo adds to builtins
        modules.add(base.__module__)
        module = sys.modules.get(base.__module__)
        for value in vars(module).values() if module else ():
            if isinstance(value, ModuleType | type):
                modules.add(value.__module__ if isinstance(value, type) else value.__name__)
            elif isinstance(value, LazyImportType):
                modules.add(repr(value).split("'")[1])  # only its repr names it without importing
    names = {name.partition(".")[0] for name in modules}
    names -= {*_NOT_SIMULATORS, *sys.stdlib_module_names, *source.modules}
    versions = get_installed_versions(names)
    # Box2D is installed as box2d-py. Finding that out takes half a second, so only when needed.
    if renamed := [name for name in names if name.lower() not in versions]:
        providers = metadata.packages_distributions()
        versions |= get_installed_versions([*providers.get(name, []) for name in renamed])
    return versions


def get_installed_versions(packages: Iterable[str]) -> dict[str, str]:
    """Return the versions of those `packages` that are installed, by their names in pip."""
    versions = {}
    for name in sorted(packages):
        with suppress(metadata.PackageNotFoundError):
            versions[name.lower()] = metadata.version(name)
    return versions
