"""A change to the results of a run must come with a higher `NUMERICS`.

Stored runs are reused for as long as `NUMERICS` is the same. If this test fails, either restore the
results, or raise `NUMERICS` and add its expected values here. The runs are short and the tolerance
is loose, so that another CPU's rounding passes while any change of algorithm or seeding fails.
"""

import pytest
from in_process import TOYS, train_run

from gaesweep.config.settings import NUMERICS

NOISE = f"env={TOYS}:Noise env.kwargs.observations=dict env.kwargs.actions="
RUNS = {
    "gaussian": ("compiled", "env=Pendulum-v1"),
    "categorical": ("compiled", "env=CartPole-v1 n_envs=2 value_lambda=1"),
    "gsde": ("compiled", "env=Pendulum-v1 ppo.use_sde=true ppo.sde_sample_freq=4 frame_stack=2"),
    "multi_discrete": ("compiled", f"{NOISE}multi ppo.activation_fn=gelu"),
    "multi_binary": ("compiled", f"{NOISE}binary ppo.activation_fn=relu normalize=false"),
    "sb3": ("sb3", "env=CartPole-v1"),
}
SCORES = ("initial_sampled_return", "auc", "eval_return")
# The SCORES, then the last update's value loss and the advantages' standard deviation.
EXPECTED = {
    2: {
        "gaussian": [-1164.93, -1330.66, -1425.19, 2.682, 0.4843],
        "categorical": [22.5217, 23.594, 31.7, 9.257, 0.968],
        "gsde": [-1264.79, -1131.78, -1417.13, 4.646, 0.8962],
        "multi_discrete": [7.05048, 7.05461, 15.7984, 0.9389, 0.8206],
        "multi_binary": [4.25881, 4.41178, 11.7984, 15.91, 3.614],
        "sb3": [29.1111, 24.8684, 10.5, 4.938, 0.6929],
    }
}


@pytest.mark.parametrize("name", RUNS)
def test_results_are_those_of_the_current_numerics(name):
    engine, overrides = RUNS[name]
    result = train_run(*overrides.split(), "ppo.learning_rate=1e-3", engine=engine)
    actual = [result.scores[key] for key in SCORES]
    actual += [result.curve[key][-1] for key in ("value_loss", "advantage_std")]
    assert actual == pytest.approx(EXPECTED[NUMERICS][name], rel=2e-3)
