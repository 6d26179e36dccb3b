"""Numba compilation: kernels, which compile separately and are cached, and their inlined helpers.

This module and `structs` hold the project's uses of Numba's private API.
"""

import ctypes
import inspect
import time
from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from typing import Any, cast, get_type_hints

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import lower_constant
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from gaesweep import clock
from gaesweep.algorithms.compiled.cache import (
    get_cache_directory,
    hash_contents,
    lock_entry,
    read_entry,
    write_entry,
)
from gaesweep.algorithms.compiled.structs import KernelType, Struct, get_numba_type

# Seconds to wait for other processes' compilations. The holder of a lock may be stopped.
LOCK_TIMEOUT = 10.0
# Without the runtime, compiled code counts no references, and cannot allocate arrays.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}
_CTYPES: dict[Any, Any] = {
    types.void: None,
    types.int64: ctypes.c_int64,
    types.boolean: ctypes.c_bool,
}
_kernels_by_name: dict[str, Kernel] = {}


def get_cpu_features() -> str:
    """LLVM's target triple, CPU name and feature flags."""
    return " ".join(cpu_target.target_context.codegen().magic_tuple())


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` a helper that is compiled into its callers. It cannot name a kernel."""
    options: Any = _OPTIONS | {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "forceinline": True,
    }
    return cast(Function, numba.njit(**options)(function))


class Kernel[**Parameters, Result]:
    """Decorates a function that is compiled once, for the types that it is annotated with.

    Other kernels call it by name or through a struct's field. Python can call it if its parameters
    are structs and integers.

    Args:
        function: What to compile. Its name must identify any code from outside this package that it
            calls, since the cache's key covers only this package's sources.
    """

    def __init__(self, function: Callable[Parameters, Result]) -> None:
        update_wrapper(self, function)
        self._function = function
        self.name = f"{function.__module__}.{function.__qualname__}"
        # Now and not on first use, by when an upgrade may have replaced the files.
        self._source_hash = _hash_sources(Path(inspect.getfile(function)))
        self._pointer = ctypes.c_void_p()
        # Callers read the address from here, so they compile without waiting for their callees.
        binding.add_symbol(self.name, ctypes.addressof(self._pointer))
        _kernels_by_name[self.name] = self

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return self._function_pointer(*args, **kwargs)

    def bind(self, struct: Struct) -> Callable[[], Result]:
        """The fastest way to call a kernel of one argument."""
        call = partial(self._unchecked_function, struct._as_parameter_)
        vars(call)["struct"] = struct  # keeps its arrays alive
        return call

    @cached_property
    def signature(self) -> Any:
        *parameters, result = get_type_hints(self._function, include_extras=True).values()
        return get_numba_type(result)(*map(get_numba_type, parameters))

    @cached_property
    def address(self) -> int:
        load_kernels([self])
        return self._pointer.value or 0

    @cached_property
    def _function_pointer(self) -> Callable[Parameters, Result]:
        parameter_types = [_CTYPES.get(type_, ctypes.c_void_p) for type_ in self.signature.args]
        return ctypes.CFUNCTYPE(_CTYPES[self.signature.return_type], *parameter_types)(self.address)

    @cached_property
    def _unchecked_function(self) -> Callable[..., Result]:
        """It converts no arguments, and keeps the GIL."""
        return ctypes.PYFUNCTYPE(_CTYPES[self.signature.return_type])(self.address)

    @property
    def _numba_type_(self) -> KernelType:
        return KernelType(self.signature)

    @property
    def _cache_path(self) -> Path:
        return get_cache_directory(get_cpu_features()) / f"{self.name}-{self._source_hash}"

    def _load_or_compile(self, timeout: float, *, ignores_lock: bool) -> None:
        """Load or compile the machine code, unless another process holds its lock."""
        if not self._load_from_cache():
            with (
                event.trigger_event("numba:compile"),
                lock_entry(self._cache_path, timeout) as is_available,
            ):
                if (is_available or ignores_lock) and not self._load_from_cache():
                    self._compile_and_cache()

    def _load_from_cache(self) -> bool:
        if (entry := read_entry(self._cache_path)) is None:
            return False
        symbol, machine_code = entry
        rtsys.initialize(cpu_target.target_context)  # an environment's step may allocate arrays
        self._library = cpu_target.target_context.codegen().unserialize_library(machine_code)
        self._pointer.value = self._library.get_pointer_to_function(symbol)
        return True

    def _compile_and_cache(self) -> None:
        compiled: Any = numba.cfunc(self.signature, **_OPTIONS)(self._function)
        self._library, self._pointer.value = compiled._library, compiled.address
        # Numba refers to a large global array by its address, which only this process can use.
        if not self._library.has_dynamic_globals:
            machine_code = self._library.serialize_using_object_code()
            write_entry(self._cache_path, (compiled.native_name, machine_code))


@lower_constant(KernelType)
def _lower_kernel_address(context: Any, builder: Any, kernel_type: Any, kernel: Kernel) -> Any:
    pointer = builder.module.globals.get(kernel.name) or ir.GlobalVariable(
        builder.module, context.get_value_type(kernel_type), kernel.name
    )
    return builder.load(pointer)


@cache
def _hash_sources(kernel_path: Path) -> str:
    """A kernel may inline helpers and struct layouts from any module of this package."""
    paths = [kernel_path, *sorted(Path(__file__).parent.glob("*.py"))]
    return hash_contents(b"".join(path.read_bytes() for path in paths))


@cache
def _find_callees(function: Any) -> list[Kernel]:
    """The kernels that `function` calls by name, directly or through other kernels."""
    names = inspect.getclosurevars(function).globals
    callees = [value for value in names.values() if isinstance(value, Kernel)]
    return [x for callee in callees for x in (callee, *_find_callees(callee._function))]


def load_kernels(kernels: Iterable[Kernel | str]) -> None:
    """Load `kernels` and their callees, compiling those that are not in the cache.

    Processes that need the same kernels share the work: each first compiles those that no other
    has locked, and then waits for the rest.

    Args:
        kernels: Kernels, or names from `list_loaded_kernels`. Names of kernels whose module is not
            imported are skipped.
    """
    roots = [_kernels_by_name.get(item) if isinstance(item, str) else item for item in kernels]
    required = [x for root in roots if root for x in (root, *_find_callees(root._function))]
    with clock.paused(), global_compiler_lock:
        for kernel in required:
            if not kernel._pointer:
                kernel._load_or_compile(0, ignores_lock=False)
        deadline = time.monotonic() + LOCK_TIMEOUT
        for kernel in required:
            if not kernel._pointer:
                kernel._load_or_compile(max(deadline - time.monotonic(), 0), ignores_lock=True)


def list_loaded_kernels() -> set[str]:
    """The names of the package's kernels that this process has loaded."""
    return {name for name, kernel in _kernels_by_name.items() if kernel._pointer}


def get_kernel(function: Callable[..., Any]) -> Kernel:
    """The kernel of this process that has the name of `function`, or else a new one."""
    return _kernels_by_name.get(f"{function.__module__}.{function.__qualname__}") or Kernel(
        function
    )
