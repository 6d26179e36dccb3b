"""The command line. Commands import their work lazily, so that `--help` is fast."""

import atexit
import gc
import sys

from gaesweep.errors import InputError
from gaesweep.execution.signals import exit_on_signal

# Imported after the signal handlers are installed, so that an early Ctrl-C prints no traceback.
lazy from gaesweep.cli.commands import app
lazy from gaesweep.terminal import install_log_handler, print_text


def _skip_final_collections() -> None:
    """They would traverse every object of pandas and Matplotlib.

    Torch's extensions print a leak report without them, and an environment may need its finalisers.
    """
    if "torch" not in sys.modules:
        gc.freeze()


def main() -> None:
    atexit.register(_skip_final_collections)
    with exit_on_signal():
        install_log_handler()
        try:
            app(prog_name="gaesweep")
        except (InputError, OSError) as error:
            print_text(f"Error: {error}", error=True)
            sys.exit(2 if isinstance(error, InputError) else 1)
