"""The study's tasks, and the claims that each one tests."""

from dataclasses import dataclass, replace
from functools import cached_property

from gaesweep.config.grid import Grid, expand_grid
from gaesweep.config.settings import Run, get_default_net_arch
from gaesweep.errors import InputError

METRICS = {"auc": "learning speed", "final_return": "final return"}
DEFAULT_GAMMA, DEFAULT_LAMBDA, DEFAULT_N_STEPS = 0.99, 0.95, 2048
AGGREGATE_CLAIMS = (4, 5, 9, 10)


@dataclass(frozen=True)
class Task:
    """One sweep of the study.

    Attributes:
        name: Its name in the findings.
        presets: The sweep presets that it trains. Its directory has the name of the first.
        step_microseconds: The time of one step on an idle core, for time estimates.
        claims: The claims whose outcome depends on it.
        listed_claims: The claims beside which its result is listed without counting.
        extra_overrides: Overrides that are applied after the presets.
    """

    name: str
    presets: tuple[str, ...]
    step_microseconds: float
    claims: tuple[int, ...] = AGGREGATE_CLAIMS
    listed_claims: tuple[int, ...] = ()
    extra_overrides: tuple[str, ...] = ()

    @property
    def directory_name(self) -> str:
        return self.presets[0]

    @property
    def key(self) -> str:
        """Its name in `--task`."""
        return self.directory_name.partition("-")[2]

    @property
    def overrides(self) -> list[str]:
        return [f"sweep={','.join(self.presets)}", *self.extra_overrides]

    @cached_property
    def grid(self) -> Grid:
        return expand_grid(self.overrides)

    @property
    def run_count(self) -> int:
        return len(self.grid.cells) * len(self.grid.seeds)

    @property
    def run_seconds(self) -> float:
        """The estimated CPU time of one run."""
        return self.grid.cells[0].steps * self.step_microseconds / 1e6

    def list_run_ids(self, numerics: int) -> list[str]:
        """Return the planned runs' ids at the version `numerics`, without building a simulator."""
        net_arch = get_default_net_arch("MlpPolicy")
        cells = [
            replace(c, engine="compiled", numerics=numerics, ppo=replace(c.ppo, net_arch=net_arch))
            for c in self.grid.cells
        ]
        return [Run(cell, seed).id for cell in cells for seed in self.grid.seeds]


@dataclass(frozen=True)
class Study:
    """A named set of tasks, in the order of training: the longest first."""

    name: str
    tasks: tuple[Task, ...]

    def select_tasks(self, keys: list[str]) -> list[Task]:
        """Return the tasks named by `keys`, the values of `--task`, or all if there are none."""
        valid = [task.key for task in self.tasks]
        requested = {key.strip().lower() for text in keys for key in text.split(",")}
        if unknown := sorted(requested.difference(valid)):
            raise InputError(
                f"--task {unknown[0]!r} is not in the {self.name} study, whose tasks are "
                f"{', '.join(valid)}."
            )
        return [task for task in self.tasks if task.key in (requested or valid)]


_WITH_GAMMAS = (*AGGREGATE_CLAIMS, 6)
_CART_POLE = Task("CartPole", ("study-cartpole",), 14, (6, 7), (4, 9))
_PENDULUM = Task("Pendulum", ("study-pendulum", "study-pendulum-batch"), 12, (*_WITH_GAMMAS, 11))

FULL = Study(
    "full",
    (
        Task("Swimmer", ("study-swimmer",), 95, _WITH_GAMMAS),
        Task("Walker2d", ("study-walker2d",), 110),
        Task("Hopper", ("study-hopper",), 110),
        Task("HalfCheetah", ("study-half-cheetah",), 50),
        Task("Reacher", ("study-reacher",), 45, (*AGGREGATE_CLAIMS, 11)),
        _PENDULUM,
        _CART_POLE,
        Task("InvertedDoublePendulum", ("study-inverted-double-pendulum",), 62),
        Task("InvertedPendulum", ("study-inverted-pendulum",), 33),
        Task("CartPole, value_lambda=1", ("study-cartpole-mc-critic",), 14, (), (4, 7, 9)),
    ),
)
REDUCED = Study(
    "reduced",
    (
        replace(_PENDULUM, presets=("reduced-pendulum",), claims=AGGREGATE_CLAIMS),
        replace(_CART_POLE, presets=("reduced-cartpole",)),
    ),
)
