import inspect

import numpy as np
import pytest
from analysis.synthetic import assign_columns, make_lambda_cells, make_peaked_cells, write_sweep
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy

from gaesweep import load
from gaesweep.analysis.settings import format_value
from gaesweep.reporting.formatting import make_score_formatter
from gaesweep.reporting.sb3_defaults import SB3_DEFAULTS, find_non_default_keys
from gaesweep.reporting.view import (
    make_view_suffix,
)
from gaesweep.terminal import format_probability


@pytest.mark.parametrize(
    ("offset", "step"), [(2e7, 300), (-2e7, 0.3), (500, 0.01), (0, 1e-9), (3e15, 4e9), (0.5, 0.1)]
)
def test_score_formatter_preserves_differences(tmp_path, offset, step):
    noise = step * np.array([-0.1, 0, 0.1])
    scores = {value: list(offset + i * step + noise) for i, value in enumerate((0, 0.5, 1))}
    [comparison] = load(write_sweep(tmp_path, make_lambda_cells(scores))).comparisons
    format_score = make_score_formatter(comparison)
    printed = [float(format_score(cell.mean).replace(",", "")) for cell in comparison.cells]
    assert printed == pytest.approx(offset + step * np.arange(3), abs=step / 20, rel=0)


@settings(derandomize=True)
@given(st.floats(0.01, 1))
def test_probability_is_never_overstated(probability):
    percent = int(format_probability(probability).strip(">%"))
    assert percent < 100 and -1e-6 < 100 * probability - percent <= 1


def test_sb3_defaults_match_the_library():
    parameters = inspect.signature(ActorCriticPolicy).parameters | inspect.signature(PPO).parameters
    names = [key.removeprefix("ppo.") for key in SB3_DEFAULTS if key.startswith("ppo.")]
    expected = {name: format_value(parameters[name].default) for name in names}
    policy = PPO("MlpPolicy", "CartPole-v1", device="cpu").policy
    expected["net_arch"] = str(policy.net_arch["pi"]).replace(" ", "")
    expected["activation_fn"] = policy.activation_fn.__name__.lower()
    assert {name: SB3_DEFAULTS[f"ppo.{name}"] for name in names} == expected


def test_non_default_keys_omit_defaults_and_unrecorded_values():
    settings = {"gamma": 0.9, "normalize": "obs", "n_envs": 1, "ppo.ent_coef": 0.0}
    settings |= {"ppo.n_steps": np.nan, "ppo.target_kl": 0.01, "ppo.learning_rate": "lin_0.0003"}
    assert find_non_default_keys(settings) == ["normalize", "ppo.target_kl", "ppo.learning_rate"]


def test_view_suffixes_are_distinct_file_names(tmp_path):
    metrics = ("a/b", "a b", "../a", "x" * 300, "x" * 301)
    write_sweep(tmp_path, make_peaked_cells({"ppo.ent_coef": (-1, 1)}, seeds=2))
    assign_columns(tmp_path, **dict.fromkeys(metrics, 1))
    options = [
        *({}, {"margin": 0}, {"minimize": True}, {"confidence": 0.9}),
        *({"metric": metric} for metric in metrics),
        *({"only": f"ppo.ent_coef={value}"} for value in ("1", "-1", "1,-1")),
    ]
    suffixes = [make_view_suffix(load(tmp_path, **option)) for option in options]
    suffixes += [
        make_view_suffix(load(tmp_path), "gamma"),
        make_view_suffix(load(tmp_path), bare=True),
    ]
    assert len(set(suffixes)) == len(suffixes) and suffixes[0] == ""
    assert all("/" not in suffix and len(suffix) < 70 for suffix in suffixes)
