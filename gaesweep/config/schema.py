"""Every key of a sweep, with its default, validation and description."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    StrictBool,
    ValidationError,
)
from pydantic.fields import FieldInfo

from gaesweep.config import values
from gaesweep.config.columns import BINS
from gaesweep.config.defaults import DEFAULT_MAX_SEEDS, INITIAL_SEED_COUNT
from gaesweep.config.ids import format_setting, parse_setting
from gaesweep.config.keys import LIST_KEYS
from gaesweep.config.numbers import validate_integer, validate_number
from gaesweep.errors import InputError


def _use_validator(validate: Callable[..., Any], **bounds: float) -> PlainValidator:
    """The validation context is the key, for the error message."""
    return PlainValidator(lambda value, info: validate(info.context, value, **bounds))


_require_integer = partial(_use_validator, validate_integer)
_require_number = partial(_use_validator, validate_number)

Fraction = Annotated[float, _require_number(ge=0, le=1)]
Finite = Annotated[float, _require_number()]
Positive = Annotated[float, _require_number(gt=0)]
Schedule = Annotated[float | str, _use_validator(values.validate_schedule)]
Name = Annotated[str, _use_validator(values.validate_name)]
Names = Annotated[list[str], _use_validator(values.validate_names)]
_LOWERCASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class EnvSchema(BaseModel):
    id: Annotated[str, _use_validator(values.validate_env_id)] = Field(
        "Pendulum-v1", description="A Gymnasium id, module:Id or my_env.py:Class."
    )
    kwargs: Annotated[dict[str, Any], _use_validator(values.validate_arguments)] = Field(
        {}, description="The environment's arguments. Set one as env.kwargs.NAME."
    )
    max_episode_steps: Annotated[int, _require_integer(ge=1, le=10**9)] | None = Field(
        None, description="The time limit of an episode; null keeps the environment's."
    )
    wrappers: Annotated[list[dict[str, Any]], _use_validator(values.validate_wrappers)] = Field(
        [], description="Wrappers, innermost first."
    )
    info_keys: Names = Field(
        [], description="Keys of an episode's last info to record as metrics, besides is_success."
    )
    data_files: Names = Field([], description="Files to track, besides those that are detected.")


class AutoSchema(BaseModel):
    goal: Annotated[Literal["best", "range"], _LOWERCASE] = Field(
        "best",
        description="When seeds=auto stops: the recommended cell is good (best), or every cell "
        "that can be labelled is labelled (range).",
    )
    max_seeds: Annotated[int, _require_integer(ge=INITIAL_SEED_COUNT, le=values.MAX_RUNS)] = Field(
        DEFAULT_MAX_SEEDS, description="The most seeds that seeds=auto gives to one cell."
    )


class PpoSchema(BaseModel):
    """The names and defaults are those of Stable-Baselines3."""

    learning_rate: Schedule = Field(
        3e-4, description="Adam's learning rate. lin_3e-4 decays linearly to 0."
    )
    n_steps: Annotated[int, _require_integer(ge=1, le=10**7)] = Field(
        2048, description="Steps per environment in a rollout."
    )
    batch_size: Annotated[int, _require_integer(ge=1, le=10**7)] = Field(
        64, description="The minibatch size."
    )
    n_epochs: Annotated[int, _require_integer(ge=1, le=1000)] = Field(
        10, description="Passes over each rollout."
    )
    clip_range: Schedule = Field(0.2, description="The policy's clip range, or a lin_ schedule.")
    clip_range_vf: Schedule | None = Field(
        None, description="The value function's clip range, or a lin_ schedule."
    )
    normalize_advantage: StrictBool = Field(
        True, description="Whether to standardise the advantages of each minibatch."
    )
    ent_coef: Finite = Field(0.0, description="The weight of the entropy bonus.")
    vf_coef: Annotated[float, _require_number(ge=0)] = Field(
        0.5, description="The weight of the value loss."
    )
    max_grad_norm: Positive = Field(0.5, description="The norm to which gradients are clipped.")
    use_sde: StrictBool = Field(
        False, description="Whether to use generalised state-dependent exploration (gSDE)."
    )
    sde_sample_freq: Annotated[int, _require_integer(ge=-1, le=10**9)] = Field(
        -1, description="Steps between samples of gSDE's noise; -1 is once per rollout."
    )
    target_kl: Positive | None = Field(
        None, description="End an update when the KL divergence exceeds 1.5 times this."
    )
    net_arch: Annotated[Any, _use_validator(values.validate_net_arch)] | None = Field(
        None,
        description="Hidden widths, as [256,256] or {pi:[64],vf:[256]}; null is [64,64], or none "
        "after a CNN.",
    )
    activation_fn: Annotated[
        Literal["tanh", "relu", "elu", "gelu", "silu", "leaky_relu"],
        BeforeValidator(values.normalize_activation),
    ] = Field("tanh", description="tanh, relu, elu, gelu, silu or leaky_relu.")
    ortho_init: StrictBool = Field(True, description="Whether to initialise weights orthogonally.")
    log_std_init: Finite = Field(
        0.0, description="The initial log standard deviation of continuous actions."
    )


class SweepSchema(BaseModel):
    gamma: Fraction = Field(0.99, description="The discount factor. Also γ.")
    gae_lambda: Fraction = Field(0.95, description="GAE's λ. Also lambda or λ.")
    value_lambda: Fraction | None = Field(
        None, description="λ of the critic's target; null follows gae_lambda."
    )
    seeds: Annotated[Any, _use_validator(values.validate_seeds)] = Field(
        5, description="A count, a list such as [100,101], or auto to add seeds where needed."
    )
    steps: Annotated[int, _require_integer(ge=BINS, le=10**10)] = Field(
        100_000, description="Environment steps in a run. An environment's preset sets its own."
    )
    n_envs: Annotated[int, _require_integer(ge=1, le=1024)] = Field(
        1, description="Environments in a run."
    )
    normalize: Annotated[Literal[True, False, "obs", "reward"], _LOWERCASE] = Field(
        True, description="SB3's VecNormalize: true, false, obs or reward."
    )
    frame_stack: Annotated[int | None, _use_validator(values.validate_frame_stack)] | None = Field(
        None, description="The number of observations that SB3's VecFrameStack stacks."
    )
    engine: Annotated[Literal["auto", "sb3"], _LOWERCASE] = Field(
        "auto", description="auto is compiled where that applies; sb3 is always SB3's loops."
    )
    sweep: Name | None = Field(
        None,
        description="A preset grid, such as lambda. It is quick unless gamma or gae_lambda is set.",
    )
    zoo: Name | None = Field(
        None, description="An RL Zoo hyperparameter file, or FILE:ENTRY. The same as --zoo."
    )


_FIELDS: dict[str, tuple[type[BaseModel], str]] = {
    (prefix + name).removesuffix(".id"): (model, name)
    for prefix, model in (
        ("env.", EnvSchema),
        ("", SweepSchema),
        ("auto.", AutoSchema),
        ("ppo.", PpoSchema),
    )
    for name in model.model_fields
}
KEYS: dict[str, FieldInfo] = {key: cls.model_fields[name] for key, (cls, name) in _FIELDS.items()}


def validate_setting(key: str, value: Any) -> Any:
    """Return the canonical form of one `value` of `key`, or raise InputError.

    The value of a key that is not in KEYS, such as `env.kwargs.NAME`, is returned unchanged.
    """
    if key not in _FIELDS:
        return value
    model, name = _FIELDS[key]
    # ${oc.env:...} and quoted YAML give numbers as strings. 000 is the end of 100,000.
    if isinstance(value, str) and key not in LIST_KEYS - {"seeds"} and not re.match(r"0\d", value):
        value = None if value.lower() in ("none", "null") else parse_setting(value)
    try:
        return getattr(model.model_validate({name: value}, context=key), name)
    except ValidationError as validation_error:
        [details, *_] = validation_error.errors()
        expected = details["msg"].removeprefix("Input should be ")
        error = details.get("ctx", {}).get("error") or values.make_value_error(key, expected, value)
        raise InputError(f"{error}{_get_hint(key, value)}") from None


def _get_hint(key: str, value: Any) -> str:
    if isinstance(value, list) and key not in LIST_KEYS:
        return " For an axis, write the values with commas and without brackets."
    if isinstance(value, str) and value.isdigit():
        return " A comma makes an axis, so write 100000 or 1e5."
    if type(value) is int and key in ("gamma", "gae_lambda", "value_lambda"):
        return " A comma makes an axis, so write decimals with a point."
    return ""


def get_choices(key: str) -> list[str]:
    """Return the named values of `key`, if it takes one of a fixed set."""
    annotation = KEYS[key].annotation if key in KEYS else None
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    return [choice for choice in choices if isinstance(choice, str)]


def describe_keys() -> list[tuple[str, str]]:
    """Return `KEY=DEFAULT` and the description of every key."""
    return [
        (
            f"{key}={'null' if field.default is None else format_setting(field.default)}",
            field.description or "",
        )
        for key, field in KEYS.items()
    ]
