import pytest
from typer.testing import CliRunner

from gaesweep import InputError
from gaesweep.cli.commands import app
from gaesweep.config.schema import KEYS


def test_help_lists_each_key_of_the_schema():
    output = " ".join(CliRunner().invoke(app, ["run", "--help"]).output.split())
    for key, field in KEYS.items():
        assert f" {key}=" in output and field.description[:20] in output
    assert "ppo.n_steps=2048" in output


@pytest.mark.parametrize("flag", ["--config-name=study", "-cn"])
def test_hydra_flag_error_names_the_equivalent(flag):
    with pytest.raises(InputError, match="use --config FILE"):
        CliRunner().invoke(app, ["run", flag, "study"], catch_exceptions=False)
