"""The columns of runs.csv and curves.csv. docs/results.md defines each."""

from collections.abc import Iterable
from typing import NamedTuple

RETURN, SUCCESS = "return", "is_success"
BINS = 50
FINAL_BINS = 5

METRICS = ("auc", "final_return", "eval_return")
SCORES = ("initial_return", "initial_sampled_return", *METRICS)
DIAGNOSTICS = ("approx_kl", "value_loss", "entropy", "advantage_std")
CURVE_COLUMNS = ("run_id", "step", RETURN, *DIAGNOSTICS)

LEADING = ("run_id", "env", "gamma", "gae_lambda", "seed")
TRAILING = ("source", "numerics", "engine", "status", *SCORES, "versions", "error", "seconds")

_PLAIN_SETTINGS = {
    *("env", "gamma", "gae_lambda", "value_lambda", "steps", "n_envs", "normalize"),
    *("source", "numerics", "engine", "frame_stack"),
}


class ScoreColumns(NamedTuple):
    """The columns of runs.csv that summarise one column of curves.csv.

    Attributes:
        final: The mean over the last tenth of training.
        auc: The mean over all of training.
        evaluation: The final policy's mean, with deterministic actions.
        initial: The untrained baseline of `evaluation`.
        initial_sampled: The untrained baseline of `final` and `auc`, with sampled actions.
    """

    final: str
    auc: str
    evaluation: str
    initial: str
    initial_sampled: str

    @property
    def metrics(self) -> tuple[str, str, str]:
        return self.final, self.auc, self.evaluation


def get_score_columns(key: str) -> ScoreColumns:
    """Return the column names for `key`, which is RETURN or an info key."""
    final, auc = ("final_return", "auc") if key == RETURN else (key, f"auc_{key}")
    return ScoreColumns(final, auc, f"eval_{key}", f"initial_{key}", f"initial_sampled_{key}")


def select_setting_columns(columns: Iterable[str]) -> list[str]:
    """Return those of `columns` that identify a cell: every setting but the seed."""
    return [
        name for name in columns if name in _PLAIN_SETTINGS or name.startswith(("env.", "ppo."))
    ]


def is_reserved_name(name: str) -> bool:
    """Return whether an info key called `name` would overwrite a built-in column."""
    reserved = (*LEADING, *TRAILING, *CURVE_COLUMNS, "cell", "group", "superseded")
    return name in reserved or f"initial_{name}" in SCORES or bool(select_setting_columns([name]))


def select_group_columns(columns: Iterable[str]) -> list[str]:
    """Return those of `columns` that compared cells must share: environment, source and steps."""
    return [
        name for name in columns if name in ("env", "source", "steps") or name.startswith("env.")
    ]
