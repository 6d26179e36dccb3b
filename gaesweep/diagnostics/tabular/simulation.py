"""Sampled episodes of a tabular task, and the error of `gae` on them."""

import math
from typing import NamedTuple

import numpy as np

from gaesweep.algorithms.gae import gae
from gaesweep.diagnostics.tabular import exact
from gaesweep.diagnostics.tabular.tasks import TabularTask
from gaesweep.stats import jackknife

FOLD_COUNT = 40


class SampledError(NamedTuple):
    """Jackknife replicates of the squared bias and of the variance."""

    bias2: np.ndarray
    variance: np.ndarray
    noise_floor: float  # a lower bound on the standard error of `bias2`


class EpisodeSample:
    """Whole episodes, concatenated. The public arrays have one entry for each step.

    Args:
        task: The decision process and its policy.
        episode_count: How many episodes to sample; at least `FOLD_COUNT` for error estimates.
        rng: Draws initial states, actions, transitions and reward noise.
    """

    def __init__(self, task: TabularTask, episode_count: int, rng: np.random.Generator) -> None:
        self.task = task
        state_count = len(task.policy)
        steps: list[np.ndarray] = []
        episode = np.arange(episode_count)
        state = rng.choice(state_count, episode_count, p=task.initial_distribution)
        while episode.size:
            action = _sample_categorical(task.policy[state], rng)
            outcome = state, action, _sample_categorical(task.probability[state, action], rng)
            steps.append(np.stack([episode, np.full_like(episode, len(steps)), *outcome]))
            running = ~task.terminated[outcome]
            episode, state = episode[running], task.next_state[outcome][running]
        table = np.concatenate(steps, axis=1)
        table = table[:, table[0].argsort(kind="stable")]

        self.episode, self.time, self.state, self.action, _ = table
        outcome = table[2], table[3], table[4]
        self.next_state, self.terminated = task.next_state[outcome], task.terminated[outcome]
        self.reward = rng.normal(task.reward[outcome], task.reward_noise)

        # An episode's gradient is sparse, so it is stored by visited (episode, state) pair.
        pairs, self._pair_index = np.unique(
            self.episode * state_count + self.state, return_inverse=True
        )
        self._pair_fold = pairs // state_count % FOLD_COUNT
        self._pair_policy = task.policy[pairs % state_count]
        self._fold = self.episode % FOLD_COUNT
        self._fold_episodes = np.bincount(np.arange(episode_count) % FOLD_COUNT)

    def estimate_advantages(
        self, critic: np.ndarray, gamma: float, gae_lambda: float
    ) -> np.ndarray:
        """Return `gae` at each step, where `critic` has the value estimate of each state."""
        return gae(
            self.reward,
            critic[self.state],
            critic[self.next_state],
            self.terminated,
            np.zeros_like(self.terminated),
            gamma=gamma,
            gae_lambda=gae_lambda,
        )

    def measure_advantage_error(self, estimates: np.ndarray, truth: np.ndarray) -> SampledError:
        """Return the error of `estimates` against the advantages `truth`, averaged over visits."""
        visits = exact.compute_visit_counts(self.task)
        errors = estimates - truth[self.state, self.action]
        fold_steps = self._fold_episodes * visits.sum()
        # The expected total error of a state and action is its bias times its visit count.
        frequencies = np.where(visits > 0, visits / visits.sum(), 1)
        scaled = (self._sum_by_fold(errors) / np.sqrt(frequencies)).reshape(FOLD_COUNT, -1)
        bias2 = jackknife.estimate_dot_product(scaled, scaled, fold_steps)
        mse = jackknife.estimate_mean(np.bincount(self._fold, errors**2), fold_steps)
        return SampledError(
            bias2, mse - bias2, jackknife.compute_null_standard_error(scaled, fold_steps)
        )

    def measure_gradient_error(
        self, estimates: np.ndarray, truth: np.ndarray, step_discount: float
    ) -> SampledError:
        """Return the error of one episode's gradient.

        Args:
            estimates: The advantage estimate of each step.
            truth: The true gradient, with shape (states, actions).
            step_discount: Step t's gradient is weighted by `step_discount`^t.
        """
        weights, sizes = estimates * step_discount**self.time, self._fold_episodes
        totals = exact.sum_score_function(self.task.policy, self._sum_by_fold(weights))
        totals = totals.reshape(FOLD_COUNT, -1)
        errors = totals - np.outer(sizes, truth)

        policy = self._pair_policy
        by_pair = np.bincount(
            self._pair_index * policy.shape[1] + self.action, weights, policy.size
        )
        squares = (exact.sum_score_function(policy, by_pair.reshape(policy.shape)) ** 2).sum(1)
        norm2 = jackknife.estimate_mean(np.bincount(self._pair_fold, squares), sizes)
        variance = norm2 - jackknife.estimate_dot_product(totals, totals, sizes)
        bias2 = jackknife.estimate_dot_product(errors, errors, sizes)
        return SampledError(bias2, variance, jackknife.compute_null_standard_error(errors, sizes))

    def _sum_by_fold(self, values: np.ndarray) -> np.ndarray:
        """Totals with shape (folds, states, actions)."""
        shape = FOLD_COUNT, *self.task.policy.shape
        indices = np.ravel_multi_index((self._fold, self.state, self.action), shape)
        return np.bincount(indices, values, math.prod(shape)).reshape(shape)


def _sample_categorical(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One index for each row of `probabilities`."""
    cumulative = probabilities.cumsum(1)
    return (cumulative <= rng.random((len(probabilities), 1)) * cumulative[:, -1:]).sum(1)
