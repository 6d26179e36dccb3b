"""Writers of log files in the formats of SB3, RL Zoo and CleanRL."""

import json
from collections import OrderedDict

import numpy as np
import yaml
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from gaesweep.integrations.logs.importer import import_logs

MONITOR_SETTINGS = ["gamma=0.99", "gae_lambda=0.95", "steps=100000"]
ZOO_ENTRY = {"n_timesteps": 1e5, "policy": "MlpPolicy", "n_envs": 2, "n_steps": 1000}
CLEANRL_ARGUMENTS = {
    "exp_name": "ppo",
    "seed": 1,
    "cuda": True,
    "wandb_entity": None,
    "env_id": "CartPole-v1",
    "total_timesteps": 100_000,
    "learning_rate": 2.5e-4,
    "num_envs": 4,
    "num_steps": 125,
    "anneal_lr": True,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "num_minibatches": 4,
    "clip_vloss": True,
    "target_kl": None,
    "batch_size": 500,
    "minibatch_size": 125,
}


def import_runs(out, *arguments):
    """Import the paths among `arguments` with the strings as settings, and return the tables."""
    paths = [argument for argument in arguments if not isinstance(argument, str)]
    overrides = [argument for argument in arguments if isinstance(argument, str)]
    return import_logs(paths, overrides, out)


def write_monitor(path, returns, lengths=100, start_time=1.7e9, env_id="CartPole-v1", **info):
    columns = np.broadcast_arrays(returns, lengths, np.arange(len(returns)) / 10, *info.values())
    rows = [["r", "l", "t", *info], *zip(*(column.tolist() for column in columns), strict=True)]
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = json.dumps({"t_start": start_time, "env_id": env_id})
    body = "".join(",".join(map(str, row)) + "\r\n" for row in rows)
    path.write_bytes(f"#{metadata}\n{body}".encode())
    return path


def write_zoo_run(root, seed, returns=(1.0,) * 500, lengths=100, entry=(), **arguments):
    """By default, two environments that each play half of 100,000 steps."""
    directory = root / f"ppo/CartPole-v1_{len(list(root.glob('ppo/*'))) + 1}"
    entry = ZOO_ENTRY | dict(entry)
    for rank in range(entry["n_envs"]):
        write_monitor(directory / f"{rank}.monitor.csv", returns, lengths)
    defaults = {"algo": "ppo", "env": "CartPole-v1", "env_kwargs": None, "hyperparams": None}
    defaults |= {"n_timesteps": -1, "seed": seed, "trained_agent": "", "log_folder": str(root)}
    (directory / "CartPole-v1").mkdir()
    for name, content in (("config", entry), ("args", defaults | arguments)):
        text = yaml.dump(OrderedDict(sorted(content.items())))
        (directory / f"CartPole-v1/{name}.yml").write_text(text)
    return directory


def write_cleanrl_run(root, returns=(1.0,) * 250, length=100, other_tag_count=0, **arguments):
    """Each of `returns` ends an episode in every environment."""
    arguments = CLEANRL_ARGUMENTS | arguments
    name = f"CartPole-v1__ppo__{arguments['seed']}__{1700000000 + len(list(root.glob('*')))}"
    (root / name).mkdir(parents=True)
    table = Event(wall_time=0)
    value = table.summary.value.add(tag="hyperparameters/text_summary")
    rows = [f"|{key}|{value}|" for key, value in arguments.items()]
    value.tensor.string_val.append("\n".join(["|param|value|", "|-|-|", *rows]).encode())

    n_envs, scalars = arguments["num_envs"], []
    for index, episode_return in enumerate(returns, 1):
        for tag, number in (("return", episode_return), ("length", length)) * n_envs:
            scalars.append((index * length * n_envs, f"charts/episodic_{tag}", number))
    rollout_size = n_envs * arguments["num_steps"]
    tags = [*(f"losses/loss_{index}" for index in range(other_tag_count)), "charts/SPS"]
    for step in range(rollout_size, len(returns) * length * n_envs + 1, rollout_size):
        scalars += [(step, tag, 1) for tag in tags]
    path = root / name / "events.out.tfevents.1700000000.host.1.0"
    with path.open("wb") as file:
        writer = RecordWriter(file)
        writer.write(table.SerializeToString())
        for step, tag, number in sorted(scalars, key=lambda scalar: scalar[0]):
            event = Event(wall_time=step / 1000, step=step)
            event.summary.value.add(tag=tag, simple_value=number)
            writer.write(event.SerializeToString())
    return path
