"""The values that SB3 logs after a rollout, under its tag names."""

from collections.abc import Callable

from gaesweep.config.columns import RETURN, SUCCESS
lazy from gaesweep.training.sweep_ppo import SweepPPO

# Takes the step count, and a function that computes the values: a hook may skip some rollouts.
type RolloutHook = Callable[[int, Callable[[], dict[str, float]]], None]

_WINDOW_EPISODES = 100  # SB3's stats_window_size
_EPISODE_TAGS = {RETURN: "rollout/ep_rew_mean", SUCCESS: "rollout/success_rate"}


def compute_logged_values(model: SweepPPO, elapsed_seconds: float) -> dict[str, float]:
    """Return, by tag, what `model` would log after training for `elapsed_seconds`."""
    model.loops.log_update()
    values = {**model.logger.name_to_value, "time/fps": model.num_timesteps / elapsed_seconds}
    episodes = model.episode_log.get_episodes(_WINDOW_EPISODES)
    if len(episodes.ends):
        values["rollout/ep_len_mean"] = (episodes.ends - episodes.starts).mean() / model.n_envs
        for key, mean in episodes.compute_means().items():
            values[_EPISODE_TAGS.get(key, f"rollout/{key}")] = mean
    return {tag: float(value) for tag, value in values.items()}
