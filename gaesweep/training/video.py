"""Recording an episode as a video file."""

from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import Env, Wrapper
lazy import imageio.v2 as imageio

from gaesweep.errors import InputError

MAX_FRAMES = 3000
_DEFAULT_FPS = 30
_INSTALL_HINT = "install the video extra: pip install '.[video]' in gaesweep's directory"


class VideoRecorder(Wrapper):
    """Writes up to MAX_FRAMES frames, from the first reset until `close`, to `path`."""

    def __init__(self, env: Env, path: Path) -> None:
        super().__init__(env)
        if "rgb_array" not in env.unwrapped.metadata.get("render_modes", ()):
            env.close()
            raise InputError(
                f"--video: {type(env.unwrapped).__name__} has no 'rgb_array' in "
                "metadata['render_modes']; add it, and a render method that returns the image"
            )
        env.unwrapped.render_mode = "rgb_array"
        self._path, self._frame_count = path, 0
        self._writer: Any = None

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._frame_count < MAX_FRAMES:
            try:
                self._write_frame()
            except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
                raise InputError(f"--video: {error}; {_INSTALL_HINT}") from None
        return self.env.step(action)

    def _write_frame(self) -> None:
        frame: Any = self.env.render()
        if np.ndim(frame) not in (2, 3):
            raise InputError(
                f"--video: {type(self.env.unwrapped).__name__}.render() returned {frame!r:.60}, "
                "expected an image array. If its constructor needs the mode, train with "
                "env.kwargs.render_mode=rgb_array"
            )
        if self._writer is None:
            fps = self.env.unwrapped.metadata.get("render_fps") or _DEFAULT_FPS
            options: dict[str, Any] = {"fps": fps, "macro_block_size": 2}
            if self._path.suffix == ".gif":
                options = {"duration": 1000 / fps, "loop": 0}
            self._writer = imageio.get_writer(self._path, **options)
        self._writer.append_data(frame)
        self._frame_count += 1

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
        super().close()
