"""Telling the user's own files from those of installed packages."""

import site
import sysconfig
from functools import cache
from importlib.metadata import PathDistribution
from pathlib import Path

# Never the user's, even when installed from a clone: a second copy would break isinstance.
SHARED_MODULES = {"__main__", "gaesweep", "gymnasium", "numpy", "stable_baselines3", "torch"}
_LIBRARY_DIRECTORIES = {
    Path(directory).resolve()
    for directory in (
        *map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[1]),
    )
}


def is_local(name: str, path: str) -> bool:
    """Return whether the module `name`, at `path`, is Python source of the user's own."""
    is_shared = name.partition(".")[0] in SHARED_MODULES
    return not is_shared and path.endswith(".py") and not is_installed(path)


def is_installed(path: str) -> bool:
    """Return whether `path` belongs to Python or to a package, even one from `pip --target`."""
    if not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts):
        return True
    resolved = Path(path).resolve()
    return not _LIBRARY_DIRECTORIES.isdisjoint(resolved.parents) or any(
        part.name in _list_installed_names(part.parent) for part in (resolved, *resolved.parents)
    )


@cache
def _list_installed_names(directory: Path) -> set[str]:
    """Return the entries of `directory` that an installer's RECORD files list."""
    return {
        line.partition(",")[0].partition("/")[0]
        for metadata in directory.glob("*.dist-info")
        for line in (PathDistribution(metadata).read_text("RECORD") or "").splitlines()
    }
