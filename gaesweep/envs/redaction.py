"""Removing absolute paths and source lines from an error that a sweep's directory will hold."""

import re

# A quoted path may hold spaces. The directories go, and the file's name stays.
_QUOTED_DIRECTORY = re.compile(r"""(?<=["'])/[^"'\n]*/(?=[^"'\n/]*["'])""")
_BARE_DIRECTORY = re.compile(r"""(?<![\w./)\]}>-])/(?:[^\s/"']+/)+""")
# The lines under a frame's heading that are indented further, within an exception group too.
_SOURCE_LINES = re.compile(r'^([ |]*)(File ".*", line \d+.*)(?:\n\1 .*)+', re.MULTILINE)


def strip_absolute_paths(text: str) -> str:
    """Return `text` with each absolute path cut down to its last component."""
    return _BARE_DIRECTORY.sub("", _QUOTED_DIRECTORY.sub("", text))


def redact_traceback(text: str) -> str:
    """Return a traceback with its file names, line numbers and functions, but no source line."""
    return strip_absolute_paths(_SOURCE_LINES.sub(r"\1\2", text))
