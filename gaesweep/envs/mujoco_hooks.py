"""MuJoCo's process-wide callbacks. Nothing here imports MuJoCo if no environment has."""

import ctypes
import sys
import warnings
from contextlib import suppress


def redirect_warnings() -> None:
    """Use `warnings`: MuJoCo would print each, and write MUJOCO_LOG.TXT where it runs."""

    def emit_warning(text: str) -> None:
        kind = DeprecationWarning if "deprecated" in text else UserWarning
        warnings.warn(f"MuJoCo: {text}", kind, stacklevel=1)

    if mujoco := sys.modules.get("mujoco"):
        mujoco.set_mju_user_warning(emit_warning)


def stop_profiling() -> None:
    """MuJoCo reads the clock around every stage of a step, only to fill `data.timer`.

    `set_mjcb_time(None)` puts that clock back, so the C library's pointer is cleared instead.
    """
    if (mujoco := sys.modules.get("mujoco")) and mujoco.get_mjcb_time() is None:
        with suppress(ValueError):  # Windows does not look for a name in a library's dependencies
            library = ctypes.CDLL(mujoco._functions.__file__)
            ctypes.c_void_p.in_dll(library, "mjcb_time").value = None
