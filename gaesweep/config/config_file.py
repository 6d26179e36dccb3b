"""A YAML config and its `defaults` list as overrides, so that files and commands mean the same."""

import os
import re
import typing
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, ScalarNode

from gaesweep.config.grammar import Sweep, Unquoted, format_value
from gaesweep.config.hydra_keys import convert_hydra_overrides
from gaesweep.config.mappings import format_overrides, is_sweep_text
from gaesweep.config.overrides import Override, parse_overrides
from gaesweep.config.yaml_files import load_yaml, read_limited_bytes, wrap_file_errors
from gaesweep.errors import InputError

MAX_FILES = 100
_WORD = re.compile(r"[\w./:+-]+")
_PACKAGE_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*#.*\n)*?\s*#\s*@package\s+([\w.]+)")


class _Loader(yaml.SafeLoader):
    """Leaves the type of a plain scalar to Hydra's grammar: YAML would read 3e-4 as a string."""

    def convert_scalar(self, node: ScalarNode) -> Any:
        text = node.value
        if node.style or not (_WORD.fullmatch(text) or is_sweep_text(text)):
            return text
        is_inf_or_nan = node.tag.endswith(":float") and text[-1].isalpha()
        return Unquoted(text.replace(".", "") if is_inf_or_nan else text)

    @typing.override
    def construct_mapping(self, node: MappingNode, deep: bool = False) -> Any:
        names = set()
        for name, _ in node.value:
            if isinstance(name, ScalarNode):
                if name.value in names and not name.tag.endswith(":merge"):
                    raise InputError(f"{name.value} is given twice.")
                names.add(name.value)
                if name.tag.endswith(":bool"):  # a key such as `on` is a name
                    name.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


for _tag in ("str", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.convert_scalar)
_Loader.add_constructor(
    "tag:yaml.org,2002:python/tuple",
    lambda loader, node: tuple(loader.construct_sequence(node, deep=True)),  # type: ignore[arg-type]
)


class ConfigReader:
    """Reads a config file and the files of its `defaults` list, as Hydra composes them.

    Attributes:
        choices: By config group, the option chosen on the command line.
        used_choices: The groups of `choices` that selected a file.
    """

    def __init__(self, root_directory: Path, choices: dict[str, str] | None = None) -> None:
        self.choices = dict(choices or {})
        self.used_choices: set[str] = set()
        self._root_directory = root_directory
        self._file_count = 0

    def read_file(self, path: Path, package: str = "") -> list[Override]:
        """Return the overrides of `path`, in the order in which they apply.

        Args:
            path: The YAML file.
            package: The section that its keys belong to, unless it has a `# @package` header.
        """
        label = f"--config {path}"
        self._file_count += 1
        if self._file_count > MAX_FILES:
            raise InputError(
                f"{label}: the defaults lists name over {MAX_FILES} files, or a cycle."
            )
        with wrap_file_errors(label):
            content = read_limited_bytes(path)
            settings = load_yaml(content, _Loader)
            if settings is None and self._file_count > 1:
                return []
            if not isinstance(settings, dict):
                raise InputError("expected lines of `key: value`, such as `gamma: [0.9, 0.99]`.")
            if header := _PACKAGE_HEADER.match(content):
                package = re.sub(r"^_global_\.?", "", header[1].decode())
            defaults = settings.pop("defaults", None) or []
            texts = format_overrides({package: settings} if package else settings)
            own = [
                _resolve_files(override, path.parent)
                for override in parse_overrides(convert_hydra_overrides(texts), f"{label}: ")
            ]
            entries = list(self._list_defaults(defaults, path.parent, package))
        overrides = []
        for entry in entries if None in entries else [*entries, None]:
            match entry:
                case None:
                    overrides += own
                case Override():
                    overrides.append(replace(entry, origin=f"{label}: "))
                case (file, file_package):
                    overrides += self.read_file(file, file_package)
        return overrides

    def _list_defaults(
        self, defaults: Any, directory: Path, package: str
    ) -> Iterator[tuple[Path, str] | Override | None]:
        """Yield each entry as a file and its package, a preset's override, or None for `_self_`."""
        if not isinstance(defaults, list):
            raise InputError("defaults must be a list, such as `defaults: [base, _self_]`.")
        entries = list(map(_parse_default, defaults))
        for keyword, group, option in entries:
            if keyword == "override" and not group.startswith("hydra/"):
                self.choices.setdefault(group.lstrip("/"), option)
        for keyword, group, option in entries:
            if group.lstrip("/").startswith("hydra/"):
                convert_hydra_overrides([f"{group.lstrip('/')}={option}"])
            elif (group, option) == ("", "_self_"):
                yield None
            elif keyword != "override":
                yield from self._find_option(group, option, directory, package, keyword)

    def _find_option(
        self, group: str, option: str, directory: Path, package: str, keyword: str
    ) -> Iterator[tuple[Path, str] | Override]:
        name, _, explicit_package = (group or option).partition("@")
        if name.startswith("/"):
            name, directory, package = name[1:], self._root_directory, ""
        if group:
            group, option = name, self.choices.get(name, option)
        else:
            group, _, option = name.rpartition("/")
        suffix = explicit_package or group.replace("/", ".")
        package = re.sub(r"^.*_global_\.?", "", f"{package}.{suffix}".strip("."))
        options = [x.strip() for x in option.split(",")]
        files = [directory / group / f"{x.removesuffix('.yaml')}.yaml" for x in options]
        if len(files) > 1 and any(map(os.path.isfile, files)):
            raise InputError(
                f"{group}={option} selects several files. Run one command for each with the same "
                f"--out, or give the settings as an axis of mappings: '{group}={{...}},{{...}}'."
            )
        if os.path.isfile(files[0]) or option == "null":
            self.used_choices.add(group)
            yield from [(files[0], package)] if option != "null" else []
        elif group in ("env", "sweep"):
            yield from parse_overrides([f"{group}={option}"])
        elif keyword != "optional":
            raise InputError(f"its defaults list names {files[0]}, which does not exist.")


def _parse_default(entry: Any) -> tuple[str, str, str]:
    """Return the keyword (`override`, `optional` or empty), the group and the option."""
    if isinstance(entry, str):
        return "", "", entry
    if isinstance(entry, dict) and len(entry) == 1:
        [(name, option)] = entry.items()
        if isinstance(option, str | None):
            keyword, _, group = str(name).rpartition(" ")
            return keyword, group, option or "null"
    raise InputError(f"expected NAME or `GROUP: NAME` in defaults, got {format_value(entry)}.")


def _resolve_files(override: Override, directory: Path) -> Override:
    """Return `override` with the files that it names looked for in `directory` first."""
    is_file_key = override.key in ("env.data_files", "zoo")

    def resolve_files(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(resolve_files, value))
        if isinstance(value, dict):
            return {resolve_files(name): resolve_files(item) for name, item in value.items()}
        if not isinstance(value, str) or not (is_file_key or ".py:" in value):
            return value
        file = value if override.key == "env.data_files" else re.sub(r":[^:/]*$", "", value)
        if not os.path.exists(directory / file):
            return value
        return os.path.normpath(directory / file) + value.removeprefix(file)

    if not is_file_key and override.key not in ("env", "env.wrappers"):
        return override
    if (values := resolve_files(override.values)) == override.values:
        return override
    return replace(override, text=format_value(Sweep(values)), values=values)
