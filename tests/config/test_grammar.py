import random
from decimal import Decimal

import pytest
from grids import list_values, make_cell
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from gaesweep.config.grammar import Sweep, format_value, parse_value

KEY = "env.kwargs.x"


@pytest.mark.parametrize(
    "text",
    [
        *("1,2.5,a,true,null", "choice(b,a)", "range(4)", "range(1,10,3)", "range(1,0,-0.25)"),
        *("sort(3,1,2)", "sort(choice(1,3,2),reverse=true)", "sort(range(0,1,0.25),reverse=true)"),
        *("sort(range(6,0,-2))", "sort(sweep=range(0,6,2),reverse=true)", "sort([3,1,2])"),
        *("int(1.5,2.5)", "int(range(0.5,4.5,1.5))", "float(range(1,3))", "str(1,2)", "str(7)"),
        *("[1,-2.5,1e3,[0,1E-2]]", "[1],[2]", "[01,1.,+1,1 2]"),
        *("bool(0,1)", "bool('false')", "float([1,2])", "tag(log,choice(1,2))", "tag(a,range(2))"),
        *("shuffle(1,2,3,4)", "shuffle(range(9))", "shuffle(choice(a,b,c))", "{a:[1,b],2:'c,d'}"),
    ],
)
def test_sweep_functions_match_hydra(text):
    override = OverridesParser.create().parse_override(f"key={text}")
    expected = list(override.sweep_iterator()) if override.is_sweep_override() else override.value()
    actual = parse_value(KEY, text)
    assert isinstance(actual, Sweep) == override.is_sweep_override()
    if "shuffle" in text:
        actual, expected = sorted(actual), sorted(expected)
    assert repr(actual) == repr(expected)


def test_sorted_range_keeps_its_values():
    text = "gae_lambda=sort(range(0.8,1,0.06),reverse=true)"
    assert list_values("gae_lambda", text) == ["0.98", "0.92", "0.86", "0.8"]


@given(st.integers(0, 99), st.integers(1, 100), st.integers(1, 30), st.booleans(), st.booleans())
def test_range_is_exact_in_decimal(start, length, step, descends, reverse):
    stop = min(start + length, 100)
    if descends:
        start, stop, step = stop, start, -step
    text, expected = f"range({start / 100},{stop / 100},{step / 100})", range(start, stop, step)
    for function, values in (
        (text, list(expected)),
        (f"sort({text},reverse={reverse})", sorted(expected, reverse=reverse)),
    ):
        assert [Decimal(x) * 100 for x in list_values("gamma", f"gamma={function}")] == values


@pytest.mark.parametrize("text", ["shuffle(range(9))", "shuffle([0,1,2,3,4,5,6,7,8])"])
def test_shuffle_is_repeatable_and_leaves_the_global_generator(text):
    state = random.getstate()
    values = parse_value(KEY, text)
    assert sorted(values) == list(range(9)) != values == parse_value(KEY, text)
    assert random.getstate() == state


texts = st.text("ab1e.,:='\"\\ ()[]{}~é_-", max_size=6) | st.sampled_from(["true", "None", "1e3"])
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts
names = texts.filter(lambda text: text not in ("", "true", "None")) | st.integers()


@given(
    st.recursive(scalars, lambda x: st.lists(x, max_size=3) | st.dictionaries(names, x, max_size=3))
)
def test_formatted_value_parses_as_itself(value):
    assert repr(parse_value(KEY, format_value(value))) == repr(value)


@pytest.mark.parametrize("value", [(), (3,), (3, 1), ((1, "a b"), [2.5, None], "7"), {"a": (1,)}])
def test_formatted_tuple_resolves_as_itself(value):
    assert repr(make_cell(f"{KEY}={format_value(value)}").env.kwargs["x"]) == repr(value)
