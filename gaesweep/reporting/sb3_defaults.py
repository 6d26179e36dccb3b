"""Which of a cell's settings differ from those of stock Stable-Baselines3."""

from gaesweep.analysis.settings import UNSET, Settings, format_value

# As runs.csv spells them. Reading them from SB3 would import Torch; a test compares the two.
SB3_DEFAULTS = {
    "normalize": "false",
    "n_envs": "1",
    "frame_stack": UNSET,
    "value_lambda": UNSET,
    "ppo.learning_rate": "0.0003",
    "ppo.n_steps": "2048",
    "ppo.batch_size": "64",
    "ppo.n_epochs": "10",
    "ppo.clip_range": "0.2",
    "ppo.clip_range_vf": UNSET,
    "ppo.normalize_advantage": "true",
    "ppo.ent_coef": "0",
    "ppo.vf_coef": "0.5",
    "ppo.max_grad_norm": "0.5",
    "ppo.use_sde": "false",
    "ppo.sde_sample_freq": "-1",
    "ppo.target_kl": UNSET,
    "ppo.net_arch": "[64,64]",
    "ppo.activation_fn": "tanh",
    "ppo.ortho_init": "true",
    "ppo.log_std_init": "0",
}
_SB3_EQUIVALENTS = {
    "normalize": "VecNormalize",
    "frame_stack": "VecFrameStack",
    "value_lambda": "needs gaesweep.GaePPO",
}


def find_non_default_keys(settings: Settings) -> list[str]:
    """Return the keys of `settings`, other than γ and λ, whose values are not SB3's defaults."""
    keys = [key for key in settings if key in SB3_DEFAULTS or key.startswith("ppo.")]
    return [k for k in keys if format_value(settings[k]) not in (SB3_DEFAULTS.get(k), UNSET)]


def describe_non_defaults(settings: Settings) -> str:
    """List the `settings` that are not SB3's defaults, as in "normalize=true (VecNormalize)"."""
    return ", ".join(
        f"{key}={format_value(settings[key])}"
        + (f" ({_SB3_EQUIVALENTS[key]})" if key in _SB3_EQUIVALENTS else "")
        for key in find_non_default_keys(settings)
    )
