from dataclasses import replace

import pytest
from grids import make_cell
from hypothesis import given
from hypothesis import strategies as st

from gaesweep.config.ids import (
    format_run_id,
    format_setting,
    make_slug,
    parse_setting,
    split_run_id,
)
from gaesweep.config.keys import canonicalize_setting


@pytest.mark.parametrize(
    ("overrides", "cell_id"),
    [
        ("gamma=0.99", "c5310eb40a6a5"),
        (
            "gamma=1 env=a/my_env.py:Slider env.kwargs={b:{y:[1.0,é,null,true],x:1e-7},a:'7'} "
            "env.wrappers=[ClipAction,{_target_:m.py:W,k:0.5}]",
            "cf3e3ae5022c1",
        ),
        (
            "λ=0 ppo.learning_rate=lin_3e-4 ppo.net_arch={pi:[8],vf:[]} normalize=false "
            "value_lambda=1",
            "c6ceade019b31",
        ),
    ],
)
def test_cell_id_matches_version_0_1(overrides, cell_id):
    assert replace(make_cell(*overrides.split()), numerics=1).id == cell_id


scalars = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text("=01e.tru'\" -")
)


@given(scalars, scalars)
def test_setting_text_is_unique_and_survives_a_table(first, second):
    text = format_setting(first)
    if text == format_setting(second):
        assert first == second and isinstance(first, bool) == isinstance(second, bool)
    parsed = parse_setting(text.strip())
    assert (parsed if isinstance(parsed, str) else format_setting(parsed)) == text
    assert canonicalize_setting("env.kwargs.x", text) == text


@pytest.mark.parametrize(
    ("column", "text", "expected"),
    [
        ("ppo.activation_fn", "Tanh", "tanh"),
        ("ppo.activation_fn", "nn.LeakyReLU ", "leaky_relu"),
        ("ppo.activation_fn", "Mish", "Mish"),
        ("ppo.learning_rate", "3.00E-04", "0.0003"),
        ("ppo.learning_rate", "lin_3e-4", "lin_0.0003"),
        ("ppo.learning_rate", "lin_0.00010", "lin_0.0001"),
        ("ppo.net_arch", "[64, 64]", "[64,64]"),
        ("ppo.net_arch", '{"vf":[8], "pi":[4]}', '{"pi":[4],"vf":[8]}'),
        ("ppo.net_arch", "[64,", "[64,"),
        ("ppo.target_kl", "None", ""),
        ("env.kwargs.x", '{"b": 1.0, "a": ["é"]}', '{"a":["é"],"b":1}'),
        ("env.kwargs.x", "[${tuple:3,1}]", "[${tuple:3,1}]"),
        ("normalize", "TRUE", "true"),
        ("normalize", "Obs", "obs"),
        ("engine", "SB3", "sb3"),
        ("frame_stack", "1.0", ""),
        ("steps", "1E+05", "100000"),
        ("env.kwargs.mode", "Tanh", "Tanh"),
        ("env.kwargs.mode", "none", "none"),
    ],
)
def test_respelled_setting_is_canonicalized(column, text, expected):
    assert canonicalize_setting(column, text) == expected


def test_run_id_splits_into_its_parts():
    assert split_run_id(format_run_id("c0123456789ab", 2**32 - 1)) == ("c0123456789ab", 2**32 - 1)


@given(st.text(max_size=200), st.sampled_from("_-"))
def test_slug_is_a_short_visible_file_name(text, separator):
    slug = make_slug(text, separator, max_length=40)
    assert 0 < len(slug.encode()) <= 40
    assert not slug.startswith((".", "-")) and "--" not in slug and not set(slug) & set("/\\:\0 ")


def test_truncated_slugs_differ():
    assert make_slug("a" * 200 + "b") != make_slug("a" * 200 + "c")
    assert make_slug("ALE/Pong-v5") == "ALE_Pong-v5"
