"""The steps of Gymnasium's five classic-control tasks.

Each rounds to float32 where Gymnasium does, so that both give the same trajectory. A state ends
with the task's constructor arguments.
"""

import math
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np

type StepResult = tuple[float, bool | np.bool, bool]
type Rng = np.random.Generator

_MIN_POSITION, _MAX_POSITION, _MAX_CAR_SPEED = -1.2, 0.6, 0.07
_MAX_POLE_ANGLE = 12 * 2 * math.pi / 360
_MAX_JOINT_SPEEDS = (4 * math.pi, 9 * math.pi)
# The constructors' arguments, and what `gymnasium.make`, `reset` and `step` assign.
_VARIABLE_ATTRIBUTES = {"g", "goal_velocity", "_sutton_barto_reward", "render_mode", "spec"}
_VARIABLE_ATTRIBUTES |= {"state", "steps_beyond_terminated", "_np_random", "_np_random_seed"}


@numba.njit
def _clip(value: Any, low: Any, high: Any) -> float:
    return low if value < low else high if value > high else value


def step_cart_pole(state: np.ndarray, action: np.ndarray, out: np.ndarray, _: Rng) -> StepResult:
    x, speed, angle, angular_speed = state[0], state[1], state[2], state[3]
    pole_mass, total_mass, half_length, dt = 0.1, 0.1 + 1.0, 0.5, 0.02
    force, cos, sin = 10.0 if action[0] == 1 else -10.0, math.cos(angle), math.sin(angle)
    moment = pole_mass * half_length
    push = (force + moment * (angular_speed * angular_speed) * sin) / total_mass
    inertia = half_length * (4.0 / 3.0 - pole_mass * (cos * cos) / total_mass)
    angular_acceleration = (9.8 * sin - cos * push) / inertia
    state[0] = x + dt * speed
    state[1] = speed + dt * (push - moment * angular_acceleration * cos / total_mass)
    state[2] = angle + dt * angular_speed
    state[3] = angular_speed + dt * angular_acceleration
    for i in range(4):
        out[i] = np.float32(state[i])
    terminated = abs(state[0]) > 2.4 or abs(state[2]) > _MAX_POLE_ANGLE
    has_sutton_barto_reward = state[4] != 0
    return (-1.0 if terminated else 0.0) if has_sutton_barto_reward else 1.0, terminated, False


def step_pendulum(state: np.ndarray, action: np.ndarray, out: np.ndarray, _: Rng) -> StepResult:
    angle, speed, gravity, dt = state[0], state[1], state[2], 0.05
    torque = np.float32(_clip(action[0], -2.0, 2.0))
    error = (angle + math.pi) % (2 * math.pi) - math.pi
    cost = error * error + 0.1 * (speed * speed) + np.float32(0.001) * (torque * torque)
    speed += (3 * gravity / 2 * math.sin(angle) + np.float32(3) * torque) * dt
    speed = state[1] = _clip(speed, -8.0, 8.0)
    angle = state[0] = angle + speed * dt
    out[0], out[1] = np.float32(math.cos(angle)), np.float32(math.sin(angle))
    out[2] = np.float32(speed)
    return -cost, False, False


def step_mountain_car(state: np.ndarray, action: np.ndarray, out: np.ndarray, _: Rng) -> StepResult:
    position, speed, goal_speed = state[0], state[1], state[2]
    speed += (action[0] - 1) * 0.001 + math.cos(3 * position) * -0.0025
    speed = _clip(speed, -_MAX_CAR_SPEED, _MAX_CAR_SPEED)
    position = _clip(position + speed, _MIN_POSITION, _MAX_POSITION)
    if position == _MIN_POSITION and speed < 0:
        speed = 0.0
    state[0], state[1] = position, speed
    out[0], out[1] = np.float32(position), np.float32(speed)
    return -1.0, position >= 0.5 and speed >= goal_speed, False


@numba.njit
def _round_if(is_single: bool, value: float) -> float:
    return float(np.float32(value)) if is_single else value


def step_continuous_mountain_car(
    state: np.ndarray, action: np.ndarray, out: np.ndarray, _: Rng
) -> StepResult:
    # Gymnasium's state is float64 after a reset, and float32 after a step.
    position, speed, goal_speed, is_single = state[0], state[1], state[2], state[3] != 0
    force = np.float32(_clip(action[0], -1.0, 1.0))
    slope = np.float32(0.0025 * math.cos(_round_if(is_single, 3 * position)))
    speed = _round_if(is_single, speed + (force * np.float32(0.0015) - slope))
    max_speed, min_position = _round_if(is_single, _MAX_CAR_SPEED), np.float32(_MIN_POSITION)
    speed = _clip(speed, -max_speed, max_speed)
    position = _clip(np.float32(position + speed), min_position, np.float32(_MAX_POSITION))
    if position == min_position and speed < 0:
        speed = 0.0
    out[0] = state[0] = position
    out[1] = state[1] = np.float32(speed)
    state[3] = 1
    terminated = position >= np.float32(0.45) and speed >= _round_if(is_single, goal_speed)
    return (100.0 if terminated else 0.0) - action[0] * action[0] * 0.1, terminated, False


@numba.njit
def _compute_acrobot_derivatives(
    y: tuple[float, ...], slope: tuple[float, ...], dt: float, torque: float
) -> tuple[float, float, float, float]:
    """The equations of motion in Sutton and Barto's book, at y + dt × slope."""
    angle_1, angle_2 = y[0] + dt * slope[0], y[1] + dt * slope[1]
    speed_1, speed_2 = y[2] + dt * slope[2], y[3] + dt * slope[3]
    cos_2, sin_2 = math.cos(angle_2), math.sin(angle_2)
    d1, d2 = 0.25 + (1.25 + cos_2) + 1.0 + 1.0, 0.25 + 0.5 * cos_2 + 1.0
    phi2 = 0.5 * 9.8 * math.cos(angle_1 + angle_2 - math.pi / 2)
    phi1 = -0.5 * (speed_2 * speed_2) * sin_2 - speed_2 * speed_1 * sin_2
    phi1 = phi1 + 1.5 * 9.8 * math.cos(angle_1 - math.pi / 2) + phi2
    acceleration_2 = torque + d2 / d1 * phi1 - 0.5 * (speed_1 * speed_1) * sin_2 - phi2
    acceleration_2 /= 1.25 - d2 * d2 / d1
    return speed_1, speed_2, -(d2 * acceleration_2 + phi1) / d1, acceleration_2


def step_acrobot(state: np.ndarray, action: np.ndarray, out: np.ndarray, _: Rng) -> StepResult:
    y, torque, dt = (state[0], state[1], state[2], state[3]), action[0] - 1, 0.2
    k1 = _compute_acrobot_derivatives(y, y, 0.0, torque)
    k2 = _compute_acrobot_derivatives(y, k1, dt / 2, torque)
    k3 = _compute_acrobot_derivatives(y, k2, dt / 2, torque)
    k4 = _compute_acrobot_derivatives(y, k3, dt, torque)
    for i in range(4):
        state[i] += dt / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i])
    for joint in range(2):
        while abs(state[joint]) > math.pi:
            state[joint] -= math.copysign(2 * math.pi, state[joint])
        max_speed = _MAX_JOINT_SPEEDS[joint]
        state[2 + joint] = _clip(state[2 + joint], -max_speed, max_speed)
        out[2 * joint] = np.float32(math.cos(state[joint]))
        out[2 * joint + 1] = np.float32(math.sin(state[joint]))
        out[4 + joint] = np.float32(state[2 + joint])
    terminated = -math.cos(state[0]) - math.cos(state[1] + state[0]) > 1
    return 0.0 if terminated else -1.0, terminated, False


def is_modified(env: Any) -> bool:
    """Whether a constant or a method of the unwrapped classic-control `env` has been replaced.

    A check on sampled steps can miss that, as when a goal has moved a little.
    """
    env_class: Any = type(env)
    default = _make_default_env(env_class)
    return any(
        isinstance(value, FunctionType) and value.__globals__["__name__"] != env_class.__module__
        for value in vars(env_class).values()
    ) or any(
        hasattr(default, name) and not np.array_equal(value, getattr(default, name))
        for name, value in vars(env).items()
        if name not in _VARIABLE_ATTRIBUTES
    )


@cache
def _make_default_env(env_class: type) -> Any:
    return env_class()


def _make_randomizer(low: list[float], high: list[float]) -> Callable[[Any, Rng], None]:
    def randomize_state(env: Any, rng: Rng) -> None:
        env.state = rng.uniform(low, high)

    return randomize_state


_randomize_car = _make_randomizer([_MIN_POSITION, -_MAX_CAR_SPEED], [_MAX_POSITION, _MAX_CAR_SPEED])

# The fields of each `Dynamics`, by the name of Gymnasium's class.
CLASSIC_CONTROL: dict[str, tuple[Any, Any, Any]] = {
    "CartPoleEnv": (
        step_cart_pole,
        lambda env: [*env.state, env._sutton_barto_reward],
        _make_randomizer([-2.4, -3, -0.2, -1], [2.4, 3, 0.2, 1]),
    ),
    "PendulumEnv": (
        step_pendulum,
        lambda env: [*env.state, env.g],
        _make_randomizer([-10, -8], [10, 8]),
    ),
    "MountainCarEnv": (
        step_mountain_car,
        lambda env: [*env.state, env.goal_velocity],
        _randomize_car,
    ),
    "Continuous_MountainCarEnv": (
        step_continuous_mountain_car,
        lambda env: [*env.state, env.goal_velocity, env.state.dtype == np.float32],
        _randomize_car,
    ),
    "AcrobotEnv": (
        step_acrobot,
        lambda env: env.state,
        _make_randomizer([-3, -3, -12, -28], [3, 3, 12, 28]),
    ),
}
