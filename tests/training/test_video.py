from contextlib import closing

import pytest
from toy_envs import Blind

from gaesweep import InputError
from gaesweep.training.video import VideoRecorder


@pytest.mark.parametrize(
    ("render_modes", "message"), [([], "has no 'rgb_array'"), (["rgb_array"], "returned None")]
)
def test_environment_without_an_image_is_refused(tmp_path, render_modes, message):
    env = Blind()
    env.metadata, env.render = {"render_modes": render_modes}, lambda: None
    env.reset()
    with (
        pytest.raises(InputError, match=message),
        closing(VideoRecorder(env, tmp_path / "policy.gif")) as recorder,
    ):
        recorder.step(0)
    assert not list(tmp_path.iterdir())
