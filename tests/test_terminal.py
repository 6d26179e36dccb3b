import subprocess
import sys

import pytest

SCRIPT = """
import logging
from gaesweep.terminal import use_default_log_handler
{setup}
with use_default_log_handler():
    logging.getLogger("gaesweep.execution").info("info")
    logging.getLogger("gaesweep.execution").warning("%s", "[red]{warning}")
logging.getLogger("gaesweep.execution").debug("afterwards")
assert not logging.getLogger("gaesweep").handlers
"""


@pytest.mark.parametrize(
    ("setup", "warning", "expected"),
    [
        ("", r"\x1b[2J", "info\n[red]\\x1b[2J\n"),
        ("logging.getLogger('gaesweep').setLevel('ERROR')", "", ""),
        ("logging.basicConfig(format='own %(message)s')", "", "own [red]\n"),
    ],
)
def test_default_handler_yields_to_logging_configuration(setup, warning, expected):
    command = [sys.executable, "-c", SCRIPT.format(setup=setup, warning=warning)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == expected
