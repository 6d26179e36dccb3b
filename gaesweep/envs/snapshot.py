"""Finding and reading the user's modules, without importing them."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from gaesweep.envs.data_files import get_reference
from gaesweep.envs.installation import SHARED_MODULES, is_local
from gaesweep.envs.records import ProbeResult
from gaesweep.envs.source import Definitions, Module, Source
from gaesweep.errors import InputError


def create_snapshot(
    targets: Iterable[str],
    definitions: Definitions | None = None,
    imported: Mapping[str, str] | None = None,
    roots: Iterable[str] = (),
) -> Source:
    """Return the local modules that `targets` name, and all that these import.

    Args:
        targets: The environment's id, then its wrappers' targets.
        definitions: The objects that some targets stand for.
        imported: The paths, by name, of modules that running the environment imported.
        roots: The directories that running it added to the import path.
    """
    source = Source(roots=list(roots), definitions=definitions)
    source.roots.append(source.working_directory)
    visited: set[str] = set()
    locations = [target.rpartition(":")[0] for target in targets]
    for location in locations:
        name = _add_file(source, location) if location.endswith(".py") else location
        _add_modules(source, [name], imported or {}, visited)
    names = [*(imported or ()), *(definitions.modules if definitions else ())]
    _add_modules(source, names, imported or {}, visited)
    return source


def complete_snapshot(targets: Iterable[str], draft: Source, probe: ProbeResult) -> Source:
    """Return the `draft` snapshot of `targets` with what running it showed in `probe`."""
    known = {name: module.path for name, module in draft.modules.items()}
    if probe.roots or not probe.modules.items() <= known.items():
        draft = create_snapshot(targets, draft.definitions, probe.modules, probe.roots)
    base = draft.base_directory  # which a newly found module may have changed
    data_files = {get_reference(file.path, base): file for file in probe.data_files.values()}
    return replace(draft, data_files=data_files, quirks=probe.quirks)


def _add_modules(
    source: Source, names: list[str], imported: Mapping[str, str], visited: set[str]
) -> None:
    """Add the local modules among `names`, their packages, and whatever they import."""
    while names:
        name = names.pop()
        parent = name.rpartition(".")[0]
        if not name or name in visited:
            continue
        if parent and parent not in visited:
            names += [name, parent]
            continue
        visited.add(name)
        module = source.modules.get(name)
        if module is None and name in imported and Path(imported[name]).is_file():
            module = _read_module(Path(imported[name]))
        if module := module or _find_module(name, source):
            source.modules[name] = module
            names += _list_imports(name, module)


def _add_file(source: Source, location: str) -> str:
    """Add the Python file at `location`, and return its module name."""
    path = Path(location).expanduser().resolve()
    if not path.is_file():
        raise InputError(
            f"env: there is no file {location} in {Path.cwd()}; give its path from there"
        )
    parts, root = [] if path.stem == "__init__" else [path.stem.replace(".", "_")], path.parent
    while (root / "__init__.py").is_file():
        parts, root = [root.name, *parts], root.parent
    name, module = ".".join(parts), _read_module(path)
    is_reserved = name in sys.stdlib_module_names or name in SHARED_MODULES
    if is_reserved or source.modules.get(name, module) != module:
        name += "_"
    source.files[location], source.modules[name] = name, module
    source.roots[-1:-1] = [str(path.parent), str(root)]  # ahead of the working directory
    return name


def _find_module(name: str, source: Source) -> Module | None:
    parent, _, last = name.rpartition(".")
    spec: ModuleSpec | None = None
    if parent:
        if (package := source.modules.get(parent)) and package.is_package:
            spec = PathFinder.find_spec(last, [str(Path(package.path).parent)])
    elif name not in sys.stdlib_module_names and name not in SHARED_MODULES:
        spec = PathFinder.find_spec(name, source.roots)
        # A directory without __init__.py does not hide an installed package of its name.
        if spec is None or spec.origin is None:
            loaded = sys.modules.get(name)
            spec = (loaded.__spec__ if loaded else importlib.util.find_spec(name)) or spec
    if spec is None:
        return None
    path = spec.origin or str(
        Path(next(iter(spec.submodule_search_locations or "")), "__init__.py")
    )
    if not is_local(name, path):
        return None
    return _read_module(Path(path)) if spec.origin else Module(path, "")


def _read_module(path: Path) -> Module:
    try:
        return Module(str(path), importlib.util.decode_source(path.read_bytes()))
    except SyntaxError, UnicodeDecodeError:
        raise InputError(f"env: {path} is not UTF-8 text; save it as UTF-8") from None


def _list_imports(name: str, module: Module) -> Iterator[str]:
    """Yield every module that the text may import, in a function or a `module:Class` string too."""
    try:
        tree = ast.parse(module.text)
    except SyntaxError, ValueError:
        return  # Importing it reports the error, with the user's own line.
    package = (name if module.is_package else name.rpartition(".")[0]).split(".")
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            ancestors = package[: len(package) + 1 - node.level] if node.level else []
            base = ".".join(filter(None, [*ancestors, node.module]))
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            module_name, _, attribute = node.value.partition(":")
            if attribute.isidentifier() and all(map(str.isidentifier, module_name.split("."))):
                yield module_name
