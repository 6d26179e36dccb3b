"""What the exported RL Zoo entry and SB3 script have in common."""

import keyword
from dataclasses import dataclass, field
from typing import Any

from gaesweep.config.schema import KEYS
from gaesweep.config.settings import ACTIVATIONS, POLICY_KWARGS, Cell, get_default_net_arch


class Code(str):
    """Python source, which `repr` shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class ExportedCell:
    """A cell, with what depends on its environment.

    Attributes:
        cell: The settings.
        policy: SB3's name of the policy, such as MlpPolicy.
        normalize_kwargs: The arguments of `VecNormalize` other than `gamma`; None for no wrapper.
        is_registered: Whether the environment is a Gymnasium id, and not a class or factory.
        has_integer_observations: Whether `VecNormalize` normalises a Box of integers.
        modules: By the `file.py` of a target, its import directory and its module name.
        adapter_kwargs: The arguments of the `SpaceAdapter` that the environment needs, if any.
        differences: How stock SB3 will differ from the sweep.
    """

    cell: Cell
    policy: str
    normalize_kwargs: dict[str, Any] | None
    is_registered: bool = True
    has_integer_observations: bool = False
    modules: dict[str, tuple[str, str]] = field(default_factory=dict)
    adapter_kwargs: dict[str, Any] | None = None
    differences: list[str] = field(default_factory=list)

    @property
    def env_id(self) -> str:
        """The environment's own Gymnasium id, or one for its class or factory."""
        name = self.cell.env.id.rpartition(":")[2]
        return name if self.is_registered else f"{name}-v0"

    def get_ppo_kwargs(self) -> dict[str, Any]:
        """Return γ, λ and the other arguments of `PPO` that differ from its defaults."""
        defaults = {name: KEYS[f"ppo.{name}"].default for name in vars(self.cell.ppo)}
        if self.cell.ppo.net_arch is not None:
            defaults["net_arch"] = get_default_net_arch(self.policy)
        kwargs = {name: x for name, x in vars(self.cell.ppo).items() if x != defaults[name]}
        if "activation_fn" in kwargs:
            kwargs["activation_fn"] = Code(f"nn.{ACTIVATIONS[kwargs['activation_fn']]}")
        if policy_kwargs := {name: kwargs.pop(name) for name in POLICY_KWARGS if name in kwargs}:
            kwargs["policy_kwargs"] = format_call("dict", **policy_kwargs)
        return {"gamma": self.cell.gamma, "gae_lambda": self.cell.gae_lambda, **kwargs}

    def format_differences(self) -> list[str]:
        """Return the comment lines that state `differences`."""
        return [f"# {difference}" for difference in self.differences]


def format_call(function: str, /, *args: Any, **kwargs: Any) -> Code:
    """Return the source of a call to `function`."""
    named = {k: x for k, x in kwargs.items() if k.isidentifier() and not keyword.iskeyword(k)}
    arguments = [*map(repr, args), *(f"{name}={value!r}" for name, value in named.items())]
    if others := {name: value for name, value in kwargs.items() if name not in named}:
        arguments.append(f"**{others!r}")
    return Code(f"{function}({', '.join(arguments)})")
