"""Running the compiled update with a PPO model's settings, and summarising it as SB3 does."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.utils import explained_variance

from gaesweep.algorithms.compiled.actor_critic import RolloutArrays
from gaesweep.algorithms.compiled.adam import EXP_AVG_SQ, PARAMETERS
from gaesweep.algorithms.compiled.policy import CompiledPolicy
from gaesweep.algorithms.compiled.update import (
    APPROX_KL,
    CLIP_FRACTION,
    ENTROPY,
    POLICY_LOSS,
    STATISTICS,
    VALUE_LOSS,
    Objective,
    Update,
    run_epoch,
)
from gaesweep.errors import DivergedError


def make_update_error(step: int) -> DivergedError:
    """Return the error for an update that diverged at the environment step `step`."""
    return DivergedError(f"the update at step {step} gave NaN or infinity")


class CompiledLearner:
    """Does the work of `model.train` on `policy`, from whatever `rollout` then holds.

    It reads the model's settings when it is built, and its schedules at each update.
    """

    def __init__(self, model: PPO, policy: CompiledPolicy, rollout: RolloutArrays) -> None:
        self._model, self._policy = model, policy
        size = len(rollout.advantages)
        batch_size = int(min(model.batch_size or size, size))
        self._minibatches_per_epoch = math.ceil(size / batch_size)
        # The order that SB3 permutes, so that one generator gives both the same minibatches.
        self._rows_by_env = np.arange(size).reshape(-1, len(rollout.env_actions)).T.ravel()
        policy.adam.max_grad_norm = model.max_grad_norm
        self._update = Update(
            policy=policy.actor_critic,
            adam=policy.adam,
            rollout=rollout,
            objective=Objective(
                clip_range=0,
                clip_range_vf=math.inf,
                vf_coef=model.vf_coef,
                ent_coef=model.ent_coef,
                normalize_advantage=bool(model.normalize_advantage),
                target_kl=math.inf if model.target_kl is None else model.target_kl,
            ),
            batch_size=batch_size,
            order=np.arange(size),
            statistics=np.zeros((model.n_epochs * self._minibatches_per_epoch, len(STATISTICS))),
            minibatch_count=0,
            sample_weight=0,
            advantage_mean=0,
            advantage_scale=0,
        )

    def update_policy(self, learning_rate: float, shuffle: Callable[[np.ndarray], None]) -> None:
        """Run every epoch, and count them in the model.

        Args:
            learning_rate: Adam's, for this update.
            shuffle: Permutes the rollout's row indices in place, before each epoch.
        """
        model: Any = self._model
        update, progress = self._update, model._current_progress_remaining
        update.adam.learning_rate = learning_rate
        update.objective.clip_range = model.clip_range(progress)
        if model.clip_range_vf is not None:
            update.objective.clip_range_vf = model.clip_range_vf(progress)
        update.statistics.fill(0)
        update.minibatch_count = 0
        for epoch in range(len(update.statistics) // self._minibatches_per_epoch):
            update.order[:] = self._rows_by_env
            shuffle(update.order)
            model._n_updates += 1
            if not run_epoch(update):
                if model.verbose >= 1:
                    kl = update.statistics[update.minibatch_count - 1, APPROX_KL]
                    print(f"Early stopping at step {epoch} due to reaching max kl: {kl:.2f}")
                break
        vectors = update.adam.vectors
        checked = (update.statistics, vectors[PARAMETERS], vectors[EXP_AVG_SQ])
        if not all(np.isfinite(array).all() for array in checked):
            raise make_update_error(model.num_timesteps)

    def compute_mean_statistics(self) -> list[float]:
        """The last update's means of `update.STATISTICS`. The KL covers only its last epoch."""
        count, epoch_length = self._update.minibatch_count, self._minibatches_per_epoch
        statistics = self._update.statistics[:count]
        means = (statistics.sum(axis=0) / count).tolist()
        kls = statistics[(count - 1) // epoch_length * epoch_length :, APPROX_KL].tolist()
        means[APPROX_KL] = sum(kls) / len(kls)
        return means

    def log_update(self) -> None:
        """Record in the model's logger what `PPO.train` records, but for the learning rate."""
        model, update, objective = self._model, self._update, self._update.objective
        means, last = self.compute_mean_statistics(), update.statistics[update.minibatch_count - 1]
        returns = update.rollout.returns
        values = {
            "entropy_loss": -means[ENTROPY],
            "policy_gradient_loss": means[POLICY_LOSS],
            "value_loss": means[VALUE_LOSS],
            "approx_kl": means[APPROX_KL],
            "clip_fraction": means[CLIP_FRACTION],
            "loss": last[POLICY_LOSS]
            - objective.ent_coef * last[ENTROPY]
            + objective.vf_coef * last[VALUE_LOSS],
            "explained_variance": explained_variance(
                update.rollout.values[: len(returns)], returns
            ),
            "clip_range": objective.clip_range,
        }
        if hasattr(model.policy, "log_std"):
            values["std"] = np.exp(self._policy.get_parameter(model.policy.log_std)).mean()
        if model.clip_range_vf is not None:
            values["clip_range_vf"] = objective.clip_range_vf
        for name, value in values.items():
            model.logger.record(f"train/{name}", float(value))
        model.logger.record("train/n_updates", model._n_updates, exclude="tensorboard")
