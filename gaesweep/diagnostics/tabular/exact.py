"""Closed forms for the mean and variance of GAE, and of its gradient, over whole episodes.

With c = γλ, the score function ψ = ∇ log π(a|s), and a prime for the next step, the advantage
estimate Â and an episode's gradient G are linear recursions:

    Â = δ + c·Â′        G = ψ·Â + w·G′

So each moment solves a Bellman equation. w is `step_discount`. PPO weights all steps equally
(w = 1); w = γ gives the gradient of the discounted return from the initial state.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gaesweep.diagnostics.tabular.tasks import TabularTask


@dataclass(frozen=True)
class Moments:
    """Moments of Â given a state and an action, and of one episode's gradient in the logits."""

    advantage: np.ndarray  # (states, actions)
    advantage_variance: np.ndarray  # (states, actions)
    gradient: np.ndarray  # (states, actions)
    gradient_variance: float  # summed over the logits


def compute_values(task: TabularTask, gamma: float) -> np.ndarray:
    """Return V^π of `task` at the discount `gamma`, with shape (states,)."""
    return _sum_discounted(task, gamma, _compute_expectation(task, task.reward))


def compute_advantages(task: TabularTask, gamma: float) -> np.ndarray:
    """Return A^π = Q^π − V^π of `task` at the discount `gamma`, with shape (states, actions)."""
    return _compute_expectation(task, _compute_residuals(task, compute_values(task, gamma), gamma))


def compute_visit_counts(task: TabularTask, step_discount: float = 1.0) -> np.ndarray:
    """Return an episode's expected visits to each state and action; step t counts w^t.

    Args:
        task: The decision process and its policy.
        step_discount: w.
    """
    state_visits = task.initial_distribution @ _compute_resolvent(task, step_discount)
    return np.maximum(state_visits, 0)[:, None] * task.policy


def compute_gradient(task: TabularTask, gamma: float, step_discount: float = 1.0) -> np.ndarray:
    """Return the true policy gradient E[Σ_t w^t ψ_t A^π_t], with shape (states, actions).

    Args:
        task: The decision process and its policy.
        gamma: The discount of A^π.
        step_discount: w.
    """
    weights = compute_visit_counts(task, step_discount) * compute_advantages(task, gamma)
    return sum_score_function(task.policy, weights)


def sum_score_function(policy: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Σ_a weights[..., a] · ψ(a). For a softmax, ψ(a) is one-hot(a) minus `policy`."""
    return weights - policy * weights.sum(-1, keepdims=True)


def remove_state_mean(task: TabularTask, table: np.ndarray) -> np.ndarray:
    """Return `table` minus its mean over each state's actions, which equals ψ(s, a) · table[s]."""
    return table - (task.policy * table).sum(1, keepdims=True)


def compute_moments(
    task: TabularTask,
    critic: np.ndarray,
    gamma: float,
    gae_lambda: float,
    step_discount: float = 1.0,
) -> Moments:
    """Return the exact moments of GAE.

    Args:
        task: The decision process and its policy.
        critic: The value estimate of each state.
        gamma: The discount.
        gae_lambda: GAE's λ.
        step_discount: Step t's gradient is weighted by `step_discount`^t.
    """
    decay, policy = gamma * gae_lambda, task.policy
    delta = _compute_residuals(task, critic, gamma)

    next_mean = _gather_next(task, _sum_discounted(task, decay, _compute_expectation(task, delta)))
    mean = _compute_expectation(task, delta + decay * next_mean)
    step_square = _compute_expectation(task, delta**2 + 2 * decay * delta * next_mean)
    step_square += task.reward_noise**2
    next_square = _gather_next(task, _sum_discounted(task, decay**2, step_square))
    square = step_square + decay**2 * _compute_expectation(task, next_square)

    # A visit to state x changes only x's logits. At those logits,
    #   E[G | s]   = visits[s, x]·mean_score[x]
    #   E[Â·G | s] = decayed_visits[s, x]·square_score[x] + w·residual_visits[s, x]·mean_score[x]
    mean_score = sum_score_function(policy, policy * mean)
    square_score = sum_score_function(policy, policy * square)
    visits = _compute_resolvent(task, step_discount)
    decayed_visits = _compute_resolvent(task, step_discount * decay)
    residual_visits = decayed_visits @ _build_transition_matrix(task, delta) @ visits

    # E[Â·ψ·G′ | s, a] needs those terms only where the episode returns from s′ to s.
    revisit = task.next_state, np.arange(len(policy))[:, None, None]
    nonterminal = ~task.terminated
    mean_factor = _compute_expectation(
        task,
        nonterminal * (delta * visits[revisit] + decay * step_discount * residual_visits[revisit]),
    )
    square_factor = _compute_expectation(task, nonterminal * decay * decayed_visits[revisit])
    cross_term = mean_factor * remove_state_mean(task, mean_score)
    cross_term += square_factor * remove_state_mean(task, square_score)

    score_norm2 = 1 - 2 * policy + (policy**2).sum(1, keepdims=True)
    step_norm2 = score_norm2 * square + 2 * step_discount * cross_term
    norm2 = (compute_visit_counts(task, step_discount**2) * step_norm2).sum()
    gradient = sum_score_function(policy, compute_visit_counts(task, step_discount) * mean)
    return Moments(mean, square - mean**2, gradient, norm2 - (gradient**2).sum())


def _compute_residuals(task: TabularTask, critic: np.ndarray, gamma: float) -> np.ndarray:
    return task.reward + gamma * _gather_next(task, critic) - critic[:, None, None]


def _gather_next(task: TabularTask, by_state: np.ndarray) -> np.ndarray:
    """`by_state` at each outcome's next state, and 0 at a terminal outcome."""
    return np.where(task.terminated, 0, by_state[task.next_state])


def _compute_expectation(task: TabularTask, by_outcome: np.ndarray) -> np.ndarray:
    return (task.probability * by_outcome).sum(2)


def _sum_discounted(task: TabularTask, discount: float, by_action: np.ndarray) -> np.ndarray:
    """The expected discounted sum of `by_action`, starting from each state."""
    return _compute_resolvent(task, discount) @ (task.policy * by_action).sum(1)


def _build_transition_matrix(task: TabularTask, factor: np.ndarray | float = 1.0) -> np.ndarray:
    """P_π without the terminal outcomes, each outcome multiplied by `factor`."""
    states = np.arange(len(task.policy))
    matrix = np.zeros((states.size, states.size))
    probabilities = task.policy[..., None] * task.probability * ~task.terminated
    np.add.at(matrix, (states[:, None, None], task.next_state), probabilities * factor)
    return matrix


@lru_cache(maxsize=8)
def _compute_resolvent(task: TabularTask, discount: float) -> np.ndarray:
    return np.linalg.inv(np.eye(len(task.policy)) - discount * _build_transition_matrix(task))
