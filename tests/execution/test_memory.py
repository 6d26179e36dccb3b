import pytest
from in_process import make_run
from stable_baselines3 import PPO

from gaesweep import InputError
from gaesweep.envs.probe import probe_env
from gaesweep.envs.source import Source
from gaesweep.execution import memory
from gaesweep.execution.memory import MemoryEstimate, check_memory, estimate_memory


def test_estimate_matches_sb3_allocations():
    cell = make_run("env=Pendulum-v1", "ppo.net_arch={pi:[512,512],vf:[256]}", "n_envs=1").cell
    estimate = estimate_memory(cell, probe_env(cell.env, Source()))
    arguments = {"n_steps": 128, "policy_kwargs": {"net_arch": cell.ppo.net_arch}}
    model = PPO("MlpPolicy", "Pendulum-v1", device="cpu", **arguments)
    weights = sum(parameter.nbytes for parameter in model.policy.parameters())
    buffer = sum(getattr(array, "nbytes", 0) for array in vars(model.rollout_buffer).values())
    assert estimate.network == pytest.approx(10 * weights, rel=0.01)
    assert estimate.rollout == 2 * buffer


def test_check_counts_concurrent_runs(monkeypatch):
    monkeypatch.setattr(memory, "get_total_memory", lambda: 100)
    runs = [(make_run().cell, MemoryEstimate(30, 10, 0))] * 5
    check_memory(runs, 2)
    check_memory(runs[:2], 8)
    with pytest.raises(InputError, match="pass -j 2"):
        check_memory(runs, 3)
