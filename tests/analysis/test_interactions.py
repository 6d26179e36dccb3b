import pytest
from analysis.synthetic import make_lambda_cells, make_scores, write_sweep

from gaesweep import InputError, load
from gaesweep.analysis.interactions import analyze_interactions


def make_levels(key, means_by_value, count=40):
    """For each value of `key`, cells at λ=0.5 and λ=0.9 with the two given means."""
    return [
        ({key: value, "gae_lambda": gae_lambda}, make_scores(mean, 3, count))
        for value, means in means_by_value.items()
        for gae_lambda, mean in zip((0.5, 0.9), means, strict=True)
    ]


@pytest.mark.parametrize(
    ("key", "values"),
    [("gamma", (0.9, 0.99)), ("ppo.n_steps", (64, 512)), ("steps", (9000, 10_000)), ("env", "AB")],
)
def test_interaction_gives_best_lambda_for_each_value(tmp_path, key, values):
    cells = make_levels(key, {values[1]: (300, 500), values[0]: (100, 60)})
    [interaction] = analyze_interactions(load(write_sweep(tmp_path, cells)), key)
    recommended = [level.recommended for level in interaction.levels]
    assert [cell.settings[key] for cell in recommended] == list(values)
    assert [cell.gae_lambda for cell in recommended] == [0.5, 0.9]
    assert [level.margin for level in interaction.levels] == pytest.approx([10, 50])
    assert interaction.shifts is True


@pytest.mark.parametrize(("count", "expected"), [(40, False), (3, None)])
def test_shift_is_not_inferred_from_a_lead_within_the_margin(tmp_path, count, expected):
    cells = make_levels("gamma", {0.9: (100, 99), 0.99: (100, 200)}, count)
    [interaction] = analyze_interactions(load(write_sweep(tmp_path, cells)), "γ")
    assert interaction.shifts is expected


def test_interaction_by_lambda_ranges_gamma(tmp_path):
    cells = make_levels("gamma", {0.9: (100, 60), 0.99: (60, 100)})
    [interaction] = analyze_interactions(load(write_sweep(tmp_path, cells)), "lambda")
    assert interaction.swept == "gamma"
    assert [level.recommended.gamma for level in interaction.levels] == [0.9, 0.99]


@pytest.mark.parametrize("key", ["n_envs", "gama", "gae_lambda"])
def test_key_that_cannot_interact_is_rejected(tmp_path, key):
    cells = [
        *make_lambda_cells({0: [1, 2], 1: [3, 4]}, steps=900),
        *make_lambda_cells({0: [1, 2], 1: [3, 4]}, steps=800),
    ]
    with pytest.raises(InputError, match=r"Choose from steps\.$"):
        analyze_interactions(load(write_sweep(tmp_path, cells)), key)
