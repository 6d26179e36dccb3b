"""The order of the layers, and the declared dependencies, from every import in the source."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A module imports only from its own row and those above it.
LAYERS = (
    ("errors", "files", "clock", "terminal"),
    ("config",),
    ("stats",),
    ("envs",),
    ("algorithms",),
    ("storage",),
    ("training",),
    ("analysis",),
    ("execution",),
    ("reporting",),
    ("integrations",),
    ("diagnostics",),
    ("study",),
    ("results", "api"),
    ("cli", "__init__", "__main__"),
)


def iter_imports():
    """Yield each source file with the full name of everything it imports, lazily or not."""
    for path in sorted((ROOT / "gaesweep").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path.relative_to(ROOT), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from ((path.relative_to(ROOT), name) for name in names)


def normalize_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_packages_import_only_earlier_layers():
    ranks = {name: rank for rank, names in enumerate(LAYERS) for name in names}
    violations = [
        f"{path} imports {name}"
        for path, name in iter_imports()
        if name.startswith("gaesweep.")
        and ranks[name.split(".")[1]] > ranks[path.with_suffix("").parts[1]]
    ]
    assert violations == []


def test_imported_libraries_are_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = {**project["optional-dependencies"], "dev": []}
    requirements = [*project["dependencies"], *(r for extra in extras.values() for r in extra)]
    declared, providers = set(map(normalize_name, requirements)), packages_distributions()
    imported = {name.partition(".")[0] for _, name in iter_imports()}
    undeclared = [
        name
        for name in sorted(imported - {"gaesweep", *sys.stdlib_module_names})
        if declared.isdisjoint(map(normalize_name, providers[name]))
    ]
    assert undeclared == []
