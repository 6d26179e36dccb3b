"""Which spaces PPO can take. This module imports no torch."""

from gymnasium import Space, spaces

from gaesweep.envs.space_adapter import is_cnn_image

_SIMPLE_SPACES = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def list_space_parts(space: Space) -> list[Space]:
    """Return the values of a Dict space, or else the space itself."""
    return list(space.values()) if isinstance(space, spaces.Dict) else [space]


def describe_untrainable_spaces(observations: Space, actions: Space) -> str | None:
    """Return why no adapter can make PPO take `observations` and `actions`, or None."""
    parts = list_space_parts(observations)
    if not all(isinstance(part, _SIMPLE_SPACES) for part in parts):
        return (
            f"PPO cannot take the observation space {observations}; "
            "add env.wrappers=[gymnasium.wrappers:FlattenObservation]"
        )
    if not isinstance(actions, _SIMPLE_SPACES):
        return (
            f"PPO cannot take the action space {actions}; "
            "use a Box, Discrete, MultiDiscrete or MultiBinary"
        )
    if isinstance(actions, spaces.Box) and not actions.is_bounded():
        return f"PPO needs finite bounds on the action space, not {actions}"
    if not parts or not all(map(spaces.flatdim, [*parts, actions])):
        return f"PPO needs at least one value in every space, not {observations} and {actions}"
    return None


def choose_policy_name(observations: Space) -> str:
    """Return the name of SB3's policy for these observations."""
    if isinstance(observations, spaces.Dict):
        return "MultiInputPolicy"
    return "CnnPolicy" if is_cnn_image(observations) else "MlpPolicy"
