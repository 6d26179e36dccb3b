"""Training GaePPO and stock PPO alike, to compare them."""

from spaced_envs import RandomEnv
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

SMALL = {"n_steps": 48, "batch_size": 16, "n_epochs": 3, "seed": 1, "gamma": 0.9, "device": "cpu"}


def train_model(
    model_class, spaces=("box", "box"), n_envs=1, rollouts=1, frames=None, callback=None, **kwargs
):
    env = make_vec_env(lambda: RandomEnv(*spaces), n_envs)
    if spaces[0] == "box":
        env = VecNormalize(env)
    if frames:
        env = VecFrameStack(env, frames)
    policy = {"dict": "MultiInputPolicy", "image": "CnnPolicy"}.get(spaces[0], "MlpPolicy")
    model = model_class(policy, env, **SMALL | kwargs)
    return model.learn(rollouts * model.n_steps * n_envs, callback, log_interval=None)


def get_max_weight_error(subject, stock):
    pairs = zip(subject.policy.parameters(), stock.policy.parameters(), strict=True)
    return max((a - b).abs().max().item() for a, b in pairs)
