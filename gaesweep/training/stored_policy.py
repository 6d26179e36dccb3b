"""Running a policy that a sweep has stored."""

import shutil
import tempfile
from pathlib import Path

from gymnasium import Env

from gaesweep.training.evaluation import evaluate_trained
from gaesweep.training.global_rng import preserve_rng_state
from gaesweep.training.models import load_run
from gaesweep.training.seeding import Phase
from gaesweep.training.video import VideoRecorder


def evaluate_stored_run(
    sweep_directory: Path, run_id: str, episode_count: int, video_path: Path | None = None
) -> dict[str, float]:
    """Return the run's means by key over `episode_count` episodes that training never used.

    Args:
        sweep_directory: The sweep that holds the run's model.
        run_id: The run. Each seed has its own episodes, so an interval over seeds covers them too.
        episode_count: How many episodes to play.
        video_path: Where to record the episodes, if anywhere.
    """
    with preserve_rng_state(), tempfile.TemporaryDirectory() as temporary_directory:
        stored = load_run(sweep_directory, run_id)
        recording = video_path and Path(temporary_directory, video_path.name)

        def make_env() -> Env:
            return VideoRecorder(stored.make_env(), recording) if recording else stored.make_env()

        means = evaluate_trained(
            stored.run, make_env, stored.model.policy, stored.normalizer, Phase.FRESH, episode_count
        )
        if recording and video_path:
            video_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(recording, video_path)
        return means
