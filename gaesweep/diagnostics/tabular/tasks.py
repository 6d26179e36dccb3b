"""Tabular tasks, each with the fixed policy whose advantages are estimated."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import gymnasium

from gaesweep.errors import InputError

DEFAULT_TASK = "delayed"
MAX_STATES = 1_000
MAX_EPISODE_STEPS = 2_000

# The policy is ε-greedy. A uniform policy rarely reaches a goal, and an optimal one has a gradient
# of zero.
EPSILON = 0.5

_EXAMPLES = f"{DEFAULT_TASK}, FrozenLake-v1, FrozenLake8x8-v1, CliffWalking-v1 or Taxi-v4"


@dataclass(frozen=True, eq=False)
class TabularTask:
    """A finite Markov decision process, and a policy that is a softmax over a table of logits.

    `probability`, `next_state`, `reward` and `terminated` have shape (states, actions, outcomes).
    """

    name: str
    probability: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    reward_noise: float  # the standard deviation of Gaussian noise on every reward
    initial_distribution: np.ndarray  # (states,)
    policy: np.ndarray  # (states, actions)


def load_task(name: str = DEFAULT_TASK) -> TabularTask:
    """Return the task `name`: "delayed", or a Gymnasium toy-text id, without its time limit."""
    if name == DEFAULT_TASK:
        return _build_delayed_task()
    try:
        with gymnasium.make(name) as env:
            unwrapped: Any = env.unwrapped
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise InputError(f"--task {name}: {str(error).rstrip('.')}. Use {_EXAMPLES}.") from error
    if not (hasattr(unwrapped, "P") and hasattr(unwrapped, "initial_state_distrib")):
        raise InputError(
            f"--task {name} has no transition table. Use {_EXAMPLES}, "
            "or train on it and run `gaesweep diagnose DIR`."
        )
    return build_task(name, unwrapped.P, unwrapped.initial_state_distrib)


def build_task(
    name: str, transitions: Any, initial_distribution: np.ndarray, reward_noise: float = 0.0
) -> TabularTask:
    """Return the task of a transition table, with an ε-greedy policy.

    Args:
        name: The task's name in tables and messages.
        transitions: `transitions[state][action]` lists (probability, next state, reward,
            terminated), as in Gymnasium's toy-text environments.
        initial_distribution: The probability that an episode starts in each state.
        reward_noise: The standard deviation of Gaussian noise on every reward.
    """
    state_count, action_count = len(transitions), len(transitions[0])
    if state_count > MAX_STATES:
        raise InputError(f"--task {name} has {state_count:,} states; the limit is {MAX_STATES:,}.")
    pairs = list(np.ndindex(state_count, action_count))
    outcome_count = max(len(transitions[state][action]) for state, action in pairs)
    outcomes = np.zeros((state_count, action_count, outcome_count, 4))
    for state, action in pairs:
        outcomes[state, action, : len(transitions[state][action])] = transitions[state][action]
    probability, reward = outcomes[..., 0], outcomes[..., 2]
    next_state, terminated = outcomes[..., 1].astype(int), outcomes[..., 3].astype(bool)

    values = np.zeros(state_count)
    for _ in range(MAX_EPISODE_STEPS):  # value iteration
        action_values = (probability * (reward + 0.99 * ~terminated * values[next_state])).sum(2)
        values = action_values.max(1)
    greedy = np.isclose(action_values, values[:, None])
    policy = EPSILON / action_count + (1 - EPSILON) * greedy / greedy.sum(1, keepdims=True)

    continuation = policy[..., None] * probability * ~terminated
    survival = np.ones(state_count)
    for _ in range(MAX_EPISODE_STEPS):
        survival = (continuation * survival[next_state]).sum((1, 2))
    if survival.max() > 0.5:
        raise InputError(
            f"--task {name} does not usually terminate within {MAX_EPISODE_STEPS:,} steps. "
            f"Use {_EXAMPLES}."
        )
    initial = np.asarray(initial_distribution, float)
    return TabularTask(
        name, probability, next_state, reward, terminated, reward_noise, initial, policy
    )


def _build_delayed_task(length: int = 20) -> TabularTask:
    """Each step scores a point with probability 0.2 or 0.8, by action. The last step pays them."""
    states = [(step, points) for step in range(length) for points in range(step + 1)]
    indices = {state: index for index, state in enumerate(states)}

    def make_outcome(probability: float, step: int, points: int) -> tuple[float, int, int, bool]:
        if step == length:
            return probability, 0, points, True
        return probability, indices[step, points], 0, False

    transitions = [
        [
            [make_outcome(p, step + 1, points + 1), make_outcome(1 - p, step + 1, points)]
            for p in (0.2, 0.8)
        ]
        for step, points in states
    ]
    return build_task(DEFAULT_TASK, transitions, np.eye(len(states))[0], reward_noise=1.0)
