"""The records that determine a run. schema.py has each setting's default and meaning."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from gaesweep.config.ids import compute_cell_id, compute_digest, format_run_id, format_setting
from gaesweep.config.paths import redact_target, restore_target, strip_directory
from gaesweep.config.placeholders import Placeholder, insert_placeholders, redact_text
from gaesweep.config.stored_arguments import deserialize_arguments, serialize_arguments
from gaesweep.config.trees import Location, map_leaves

# Raised whenever a change to gaesweep changes the numbers that a run produces.
NUMERICS = 2
LINEAR = "lin_"
# The `ppo.` settings that SB3 takes in `policy_kwargs`.
POLICY_KWARGS = ("net_arch", "activation_fn", "ortho_init", "log_std_init")
ACTIVATIONS = {
    "tanh": "Tanh",
    "relu": "ReLU",
    "elu": "ELU",
    "gelu": "GELU",
    "silu": "SiLU",
    "leaky_relu": "LeakyReLU",
}


@dataclass(frozen=True)
class EnvConfig:
    """How to build an environment.

    Attributes:
        id: A Gymnasium id, `module:Name` or `file.py:Name`.
        kwargs: The arguments as the environment receives them, secrets included.
        max_episode_steps: The time limit; None keeps the environment's own.
        wrappers: Each wrapper's `_target_` and arguments, innermost first.
        info_keys: Keys of `info` to record. Neither a column nor part of an id.
        data_files: Files to track. Neither a column nor part of an id.
        placeholders: By location, as in `("kwargs", "token")`, the values that are never stored.
        context: The unresolved settings, from which a secret can be resolved again.
    """

    id: str
    kwargs: dict[str, Any] = field(repr=False)
    max_episode_steps: int | None
    wrappers: list[dict[str, Any]] = field(repr=False)
    info_keys: list[str] = field(default_factory=list)
    data_files: list[str] = field(default_factory=list, repr=False)
    placeholders: dict[Location, Placeholder] = field(default_factory=dict, compare=False)
    context: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def targets(self) -> tuple[str, ...]:
        """The id, then each wrapper's `_target_`."""
        return (self.id, *(wrapper["_target_"] for wrapper in self.wrappers))

    @cached_property
    def key(self) -> str:
        """A digest that, unlike `columns`, also differs between two files of one name."""
        kwargs, wrappers = self._redact_arguments("kwargs"), self._redact_arguments("wrappers")
        return compute_digest(
            format_setting([self.id, kwargs, self.max_episode_steps, wrappers]), "e"
        )

    @cached_property
    def columns(self) -> dict[str, str]:
        """The settings as runs.csv holds them."""
        wrappers = _map_targets(strip_directory, self._redact_arguments("wrappers"))
        settings = {
            "env": strip_directory(self.id),
            "env.max_episode_steps": self.max_episode_steps,
            "env.wrappers": [w if len(w) > 1 else w["_target_"] for w in wrappers] or None,
        }
        kwargs = self._redact_arguments("kwargs")
        return _format_columns(settings) | {
            f"env.kwargs.{name}": format_setting(value) for name, value in kwargs.items()
        }

    def redact(self, text: str) -> str:
        """Return `text` with each secret or absolute path replaced by its expression."""
        return redact_text(text, self.placeholders.values())

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, which holds no secret and no absolute path."""
        arguments = {"kwargs": self.kwargs, "wrappers": _map_targets(redact_target, self.wrappers)}
        return {
            "id": redact_target(self.id),
            "max_episode_steps": self.max_episode_steps,
            "info_keys": list(self.info_keys),
            **serialize_arguments(arguments, self.placeholders, self.context),
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """Invert `to_dict`. Raises InputError if a secret is not the one used in training."""
        fields = deserialize_arguments(fields)
        wrappers = _map_targets(restore_target, fields["wrappers"])
        return cls(**{**fields, "id": restore_target(fields["id"]), "wrappers": wrappers})

    def _redact_arguments(self, name: str) -> Any:
        if not self.placeholders:
            return getattr(self, name)
        return map_leaves(
            lambda _, leaf: leaf.text if isinstance(leaf, Placeholder) else leaf,
            insert_placeholders(getattr(self, name), self.placeholders, (name,)),
        )

    def __str__(self) -> str:
        return " ".join(f"{key}={text}" for key, text in self.columns.items() if text)


@dataclass(frozen=True)
class PpoSettings:
    """SB3's arguments to PPO and its policy. Text such as `lin_0.001` is a linear schedule."""

    learning_rate: float | str
    n_steps: int
    batch_size: int
    n_epochs: int
    clip_range: float | str
    clip_range_vf: float | str | None
    normalize_advantage: bool
    ent_coef: float
    vf_coef: float
    max_grad_norm: float
    use_sde: bool
    sde_sample_freq: int
    target_kl: float | None
    net_arch: list[int] | dict[str, list[int]] | None
    activation_fn: str
    ortho_init: bool
    log_std_init: float


@dataclass(frozen=True)
class Cell:
    """One combination of settings.

    Planning turns `engine` from auto into the one used, and fills in `source` and `ppo.net_arch`.
    """

    env: EnvConfig
    gamma: float
    gae_lambda: float
    value_lambda: float | None
    steps: int
    n_envs: int
    normalize: bool | Literal["obs", "reward"]
    engine: str
    ppo: PpoSettings
    source: str | None = None
    numerics: int = NUMERICS
    frame_stack: int | None = None

    @property
    def is_compiled(self) -> bool:
        return self.engine == "compiled"

    @property
    def normalizes_observations(self) -> bool:
        return self.normalize in (True, "obs")

    @property
    def normalizes_rewards(self) -> bool:
        return self.normalize in (True, "reward")

    @cached_property
    def columns(self) -> dict[str, str]:
        """The settings as runs.csv holds them."""
        ppo = {f"ppo.{name}": value for name, value in vars(self.ppo).items()}
        return self.env.columns | _format_columns(self._get_scalar_fields() | ppo)

    @cached_property
    def id(self) -> str:
        return compute_cell_id(self.columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, which `yaml.safe_dump` can write."""
        return {"env": self.env.to_dict(), **self._get_scalar_fields(), "ppo": asdict(self.ppo)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """Invert `to_dict`. Raises InputError if a secret is not the one used in training."""
        env, ppo = EnvConfig.from_dict(fields["env"]), PpoSettings(**fields["ppo"])
        return cls(**{**fields, "env": env, "ppo": ppo})

    def _get_scalar_fields(self) -> dict[str, Any]:
        names = (name for name in self.__dataclass_fields__ if name not in ("env", "ppo"))
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class AutoSeeds:
    """The settings of `seeds=auto`. `max_seeds` is the limit for one cell."""

    goal: Literal["best", "range"]
    max_seeds: int


class Run(NamedTuple):
    cell: Cell
    seed: int

    @property
    def id(self) -> str:
        return format_run_id(self.cell.id, self.seed)


def get_default_net_arch(policy_name: str) -> list[int]:
    """Return the hidden widths that SB3 gives its policy `policy_name`, such as MlpPolicy."""
    return [] if policy_name == "CnnPolicy" else [64, 64]


def _map_targets(
    function: Callable[[str], str], wrappers: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    return [{**wrapper, "_target_": function(wrapper["_target_"])} for wrapper in wrappers]


def _format_columns(settings: dict[str, Any]) -> dict[str, str]:
    return {key: "" if value is None else format_setting(value) for key, value in settings.items()}
