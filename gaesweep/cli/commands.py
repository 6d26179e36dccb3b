"""The Typer application and its commands."""

import typer

from gaesweep.cli import diagnose, evaluate, import_logs, reports, reproduce, sweeps
from gaesweep.cli.run_command import RunCommand

EXAMPLES = """\b
Examples:
  gaesweep run
  gaesweep run env=Hopper-v5 gamma=0.99,0.995 gae_lambda=0.9,0.95,1 seeds=10
  gaesweep run env=my_env.py:Slider env.kwargs.goal=1.5 env.max_episode_steps=60
  gaesweep report results/sweeps/Pendulum-v1 --metric final_return
"""

app = typer.Typer(
    help="Find out which γ and λ to use with PPO.",
    epilog=EXAMPLES,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(cls=RunCommand)(sweeps.run)
for command in (
    sweeps.status,
    reports.plot,
    reports.report,
    evaluate.evaluate,
    diagnose.diagnose,
    reproduce.reproduce,
):
    app.command()(command)
app.command("import")(import_logs.import_runs)
