import re
from dataclasses import fields
from inspect import signature
from pathlib import Path

import numpy as np
import pytest
import torch
from grids import make_cell
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy

from gaesweep import InputError
from gaesweep.config.numbers import validate_integer, validate_number
from gaesweep.config.schema import KEYS, describe_keys, get_choices
from gaesweep.config.settings import ACTIVATIONS, PpoSettings


def test_ppo_defaults_match_sb3():
    actual = vars(make_cell().ppo)
    parameters = {**signature(ActorCriticPolicy).parameters, **signature(PPO).parameters}
    expected = {name: parameters[name].default for name in actual}
    assert actual == expected | {"activation_fn": expected["activation_fn"].__name__.lower()}


def test_ppo_settings_have_the_fields_of_the_schema():
    expected = [key for key in KEYS if key.startswith("ppo.")]
    assert [f"ppo.{field.name}" for field in fields(PpoSettings)] == expected


def test_activations_accept_the_names_of_torch():
    assert get_choices("ppo.activation_fn") == list(ACTIVATIONS)
    for name, class_name in ACTIVATIONS.items():
        spelling = f"torch.nn.{getattr(torch.nn, class_name).__name__}"
        assert make_cell(f"ppo.activation_fn={spelling}").ppo.activation_fn == name


def test_described_defaults_are_valid_overrides():
    overrides = [text for text, _ in describe_keys() if not text.startswith("sweep=")]
    assert make_cell(*overrides) == make_cell()


def test_manual_names_every_key():
    manual = (Path(__file__).parents[2] / "docs/sweeps.md").read_text()
    names = set(re.findall(r"`([\w.]+?)(?:\.NAME)?`", manual))
    assert [key for key in KEYS if not {key, key.removeprefix("ppo.")} & names] == []


def test_number_validation_converts_numpy_scalars():
    assert repr(validate_number("margin", np.float32(0.5), ge=0)) == "0.5"
    assert repr(validate_number("margin", -0.0, ge=0)) == "0.0"
    assert repr(validate_integer("jobs", np.float64(1e5), ge=1)) == "100000"


@pytest.mark.parametrize("value", [0, 1, -1, np.nan, np.inf, 10**400, True, "0.5", None])
def test_number_validation_rejects_values_outside_open_bounds(value):
    with pytest.raises(InputError, match="confidence must be a finite number > 0 and < 1, got"):
        validate_number("confidence", value, gt=0, lt=1)


@pytest.mark.parametrize("value", [0, 11, 1.5, np.nan, np.inf, True, "2"])
def test_integer_validation_rejects_values_outside_bounds(value):
    with pytest.raises(InputError, match="jobs must be an integer >= 1 and <= 10, got"):
        validate_integer("jobs", value, ge=1, le=10)
