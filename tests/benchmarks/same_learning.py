"""Whether the two engines learn alike: python tests/benchmarks/same_learning.py DIRECTORY

20 seeds on each. A seed gives both the same initial weights, so the interval is a paired one.
"""

import sys

from scipy import stats

import gaesweep

for env, settings in {
    "CartPole-v1": ["gamma=0.99", "steps=2e4"],
    "Pendulum-v1": ["gamma=0.9", "steps=4e4"],
}.items():
    overrides = [f"env={env}", *settings, "engine=auto,sb3", "seeds=20"]
    runs = gaesweep.run(overrides, out=f"{sys.argv[1]}/{env}", report=False).runs
    auc = runs.pivot(index="seed", columns="engine", values="auc")
    low, high = stats.ttest_rel(auc["compiled"], auc["sb3"]).confidence_interval()
    print(
        f"{env}: untrained {runs['initial_sampled_return'].mean():.1f}, "
        f"compiled {auc['compiled'].mean():.1f}, sb3 {auc['sb3'].mean():.1f}, "
        f"difference {(low + high) / 2:.1f} (95% interval {low:.1f} to {high:.1f})"
    )
