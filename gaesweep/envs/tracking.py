"""Observing which files an environment reads, through Python's audit events."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any
from urllib.parse import unquote, urlsplit

from gaesweep.config.settings import EnvConfig
from gaesweep.envs import data_files
from gaesweep.envs.indirect_files import list_model_parts, list_programs
from gaesweep.envs.installation import is_installed, is_local
from gaesweep.envs.source import OUTPUT, DataFile, FileSignature, Source
from gaesweep.errors import InputError

_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/lib", "/usr/share/")
_DATA_MOUNTS = ("/dev/shm/", "/run/media/")
# Reads on behalf of these packages are no input of the environment that happens to call them.
_UNRELATED_MODULES = (
    *("importlib._bootstrap", "importlib.metadata", "_frozen_importlib", "linecache"),
    *("numba", "matplotlib.font_manager"),
)
_PROCESS_EVENTS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"}
_FILE_EVENTS = {"open", "os.rename", "os.listdir", "os.scandir", "ctypes.dlopen", "sqlite3.connect"}
_MONITORING_TOOL_ID = 4
_active_trackers: list[FileTracker] = []


class FileTracker:
    """Collects an environment's file accesses while it is used as a context manager.

    Args:
        config: The environment's settings.
        source: Its source, whose data files must be unchanged on entry and at the end.
        is_probe: Whether no data file is known yet. Declared files are then collected too.
    """

    def __init__(self, config: EnvConfig, source: Source, *, is_probe: bool = False) -> None:
        self._config, self._source, self._is_probe = config, source, is_probe
        self._signatures: dict[str, FileSignature | None] = {}  # at the first read
        self._maybe_written: set[str] = set()
        self._written: set[str] = set()
        self._listed_directories: set[str] = set()
        self._has_started_process = False

    def __enter__(self) -> FileTracker:
        self._start_time, self._modules_before = time.time_ns(), set(sys.modules)
        self._base_directory = self._source.base_directory
        self._known = data_files.locate_data_files(self._source)
        self._argument_paths = data_files.list_argument_paths(self._config, self._source)
        # An argument may name a log that another run wrote, so only using it is an error.
        self._changed_arguments = {
            path
            for path in self._argument_paths & self._known.keys()
            if data_files.find_changed_file({path: self._known[path]})
        }
        self._require_unchanged(self._changed_arguments)
        self._earlier_threads = set(threading.enumerate())
        self._declared = data_files.list_declared_files(self._config) if self._is_probe else []
        for path in self._argument_paths if self._is_probe else ():
            self.record_read(path, may_write=True)
        _install_audit_hook()
        _active_trackers.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _active_trackers.remove(self)

    def record_read(self, path: str, *, may_write: bool = False) -> None:
        """Note a read of the absolute `path`, by code that may write it instead if `may_write`."""
        if path not in self._signatures:
            self._signatures[path] = data_files.get_signature(path)
        if may_write:
            self._maybe_written.add(path)

    def is_new_thread(self) -> bool:
        """Return whether the current thread started within the block, so for the environment."""
        return threading.current_thread() not in self._earlier_threads

    def record_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Note an audit event that the environment caused."""
        if event in _PROCESS_EVENTS:
            self._has_started_process = True
            if event in ("subprocess.Popen", "os.system"):
                command, directory = arguments[1:3] or (arguments[0], None)
                for path in list_programs(command, directory, [self._base_directory, Path.cwd()]):
                    self.record_read(path)
            return
        name = arguments[1 if event == "os.rename" else 0]
        if not isinstance(name, str | bytes | os.PathLike):
            return
        name, flags = os.fsdecode(name), arguments[2] if event == "open" else 0
        if event == "sqlite3.connect" and name.startswith("file:"):
            name = unquote(urlsplit(name).path)
        path = os.path.abspath(name)
        if event in ("os.listdir", "os.scandir"):
            self._listed_directories.add(path)
        elif event == "os.rename" or flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND):
            self._written.add(path)
        elif path in self._changed_arguments - self._written and not flags & os.O_RDWR:
            raise InputError(data_files.describe_changed_file(path))
        else:
            self.record_read(path, may_write=event == "sqlite3.connect" or bool(flags & os.O_RDWR))

    def collect_new_files(self) -> dict[str, DataFile]:
        """Return, by reference, the input files that the source lacks, and any new outputs.

        Call it while the environment's modules are imported. It raises InputError if an input
        changed meanwhile.
        """
        if path := min(self._changed_arguments - self._written, default=None):
            raise InputError(data_files.describe_changed_file(path))
        self._require_unchanged(self._written)
        return {
            data_files.get_reference(file.path, self._base_directory): replace(
                file, is_late=not self._is_probe
            )
            for file in self._inspect_files(self._known)
            if file.path not in self._known or self._known[file.path].digest != file.digest
        }

    def _inspect_files(self, known: dict[str, DataFile]) -> Iterator[DataFile]:
        paths = {*self._signatures, *self._list_unsnapshotted_modules()} - known.keys()
        paths |= self._written & (self._argument_paths | known.keys())
        paths = {*filter(_is_data_path, paths), *self._declared}
        if self._is_probe:
            paths.update(filter(_is_data_path, [*list_model_parts(path) for path in paths]))
        written_patterns = set(map(_get_listing_pattern, self._written))
        patterns = set()
        for path in paths:
            signature = data_files.get_signature(path)
            if signature is None or data_files.is_excluded(path, self._config):
                continue
            if self._is_output(path, signature):
                written_patterns.add(_get_listing_pattern(path))
                if self._is_probe or path in known or path in self._argument_paths:
                    yield DataFile(path, OUTPUT)
            else:
                yield data_files.inspect_data_file(path)
                if os.path.dirname(path) in self._listed_directories:
                    patterns.add(_get_listing_pattern(path))
        # A file that is added to a listed directory changes the result before any run reads it.
        yield from map(data_files.inspect_data_file, patterns - written_patterns - known.keys())

    def _is_output(self, path: str, signature: FileSignature) -> bool:
        if path in self._written:
            return True
        # A file server whose clock is ahead can give a change time in the future.
        is_recent = self._start_time <= signature[0] <= time.time_ns()
        if signature == self._signatures.get(path, signature) and not is_recent:
            return False
        if self._is_probe or self._has_started_process or path in self._maybe_written:
            return True
        raise InputError(data_files.describe_changed_file(path))

    def _list_unsnapshotted_modules(self) -> Iterator[str]:
        """Yield compiled extensions, and the modules that the probe did not see imported."""
        for name in set(sys.modules) - self._modules_before - self._source.modules.keys():
            path = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if isinstance(path, str) and not (self._is_probe and path.endswith(".py")):
                yield os.path.abspath(path)

    def _require_unchanged(self, outputs: set[str]) -> None:
        ignored = outputs | set(map(_get_listing_pattern, outputs))
        if path := data_files.find_changed_file(self._known, ignored):
            raise InputError(data_files.describe_changed_file(path))


@contextmanager
def track_native_reads(tracker: FileTracker) -> Iterator[None]:
    """Report to `tracker` each path that is the first argument of a compiled library function.

    Such code, as in `MjModel.from_xml_path` or `cv2.imread`, raises no audit event.
    """

    def record_call(code: CodeType, offset: int, function: Any, argument: Any) -> Any:
        if (
            _is_python_callable(function)
            or type(argument) not in (str, bytes, type(Path()))
            or str(getattr(function, "__module__", None) or "builtins").partition(".")[0]
            in sys.stdlib_module_names
        ):
            return sys.monitoring.DISABLE
        if _is_called_by_environment(sys._getframe(1)):
            tracker.record_read(os.path.abspath(os.fsdecode(argument)), may_write=True)
        return None

    sys.monitoring.use_tool_id(_MONITORING_TOOL_ID, "gaesweep")
    sys.monitoring.register_callback(_MONITORING_TOOL_ID, sys.monitoring.events.CALL, record_call)
    sys.monitoring.set_events(_MONITORING_TOOL_ID, sys.monitoring.events.CALL)
    sys.monitoring.restart_events()
    try:
        yield
    finally:
        sys.monitoring.free_tool_id(_MONITORING_TOOL_ID)


def _is_python_callable(function: Any) -> bool:
    if isinstance(function, type):
        return any(_is_python_callable(getattr(function, name)) for name in ("__init__", "__new__"))
    return isinstance(function, FunctionType | MethodType)


@cache
def _install_audit_hook() -> None:
    """A hook cannot be removed, so one serves all of a process's trackers."""
    events = _FILE_EVENTS | _PROCESS_EVENTS

    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            event in events
            and _active_trackers
            and _is_called_by_environment(sys._getframe().f_back)
        ):
            _active_trackers[-1].record_event(event, arguments)

    sys.addaudithook(handle_event)


def _is_called_by_environment(frame: FrameType | None) -> bool:
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_UNRELATED_MODULES):
            return False
        if module.startswith("gaesweep.") and module != "gaesweep.envs.importing":
            return module == "gaesweep.envs.building"
        code = frame.f_code
        if (
            module == "__main__"
            or code.co_name in ("step", "reset")
            or _is_user_file(code.co_filename)
        ):
            return True
        frame = frame.f_back
    # A thread pool may call a library's reader with no frame of the user's.
    return _active_trackers[-1].is_new_thread()


@cache
def _is_user_file(path: str) -> bool:
    return is_local("", path)


def _is_data_path(path: str) -> bool:
    is_system_file = path.startswith(_SYSTEM_DIRECTORIES) and not path.startswith(_DATA_MOUNTS)
    if is_system_file or "/__pycache__/" in path:
        return False
    return os.path.isfile(path) and not is_installed(path)


def _get_listing_pattern(path: str) -> str:
    return os.path.join(os.path.dirname(path), f"*{Path(path).suffix}")
