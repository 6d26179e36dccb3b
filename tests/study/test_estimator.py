import numpy as np
import pandas as pd
import pytest

from gaesweep.study import estimator
from gaesweep.study.claims import Outcome

YES, NO = Outcome.SUPPORTED, Outcome.CONTRADICTED


def make_gradients(bias2, variance, no_baseline=9, value_baseline=8):
    rows = {
        "estimator": ["no baseline", "value baseline only", *["gae"] * 4],
        "gae_lambda": [np.nan, np.nan, 0, 0.2, 0.95, 1],
        "bias2": [0, 0, *bias2],
        "variance": [no_baseline, value_baseline, *variance],
    }
    return pd.DataFrame(rows).assign(task="toy", critic_error=1.0)


@pytest.mark.parametrize(
    ("bias2", "variance", "expected"),
    [
        ([3, 2, 1, 0], [1, 1, 2, 4], YES),
        ([3, 2, 1, 0], [1, 0.99, 2, 4], YES),
        ([3, 2, 1, 0], [4, 1, 2, 3], NO),
        ([3, 2, 1, 0], [1, 3, 2, 4], NO),
        ([3, 4, 1, 0], [1, 2, 3, 4], NO),
        ([0, 0, 0, 0], [1, 2, 3, 4], NO),
    ],
)
def test_trade_off_allows_only_initial_dip(bias2, variance, expected):
    assert estimator.decide_trade_off(make_gradients(bias2, variance)).outcome == expected


def test_trade_off_reports_dip():
    decision = estimator.decide_trade_off(make_gradients([3, 2, 1, 0], [1, 0.75, 2, 4]))
    assert "25% (the most at λ=0.2" in decision.evidence


@pytest.mark.parametrize(("baselines", "expected"), [((9, 8), YES), ((8, 8), NO), ((9, 3), NO)])
def test_variance_must_fall_at_both_steps(baselines, expected):
    gradients = make_gradients([3, 2, 1, 0], [1, 2, 3, 4], *baselines)
    assert estimator.decide_variance_reduction(gradients).outcome == expected


def test_identities_detect_faulty_gae(monkeypatch):
    gae = estimator.gae

    def ignore_truncation(*arrays, **options):
        return gae(*arrays[:4], np.zeros_like(arrays[4]), **options)

    monkeypatch.setattr(estimator, "gae", ignore_truncation)
    monkeypatch.setattr(estimator, "TABULAR_TASKS", ["FrozenLake-v1"])
    assert estimator.decide_estimator_claims.__wrapped__()[1].outcome == NO
    assert estimator.decide_identities(np.nan).outcome == NO
