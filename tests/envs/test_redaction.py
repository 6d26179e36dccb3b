import traceback

import pytest
from user_projects import write_files

from gaesweep.envs.redaction import redact_traceback, strip_absolute_paths


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No such file: '/home/a b/data/x.csv'", "No such file: 'x.csv'"),
        ("cannot open /srv/x/model.xml: denied", "cannot open model.xml: denied"),
        ("path=/srv/x/a (/srv/y/b.so)", "path=a (b.so)"),
        ("3/4 of envs/a/b.py at https://example.org/a/b", None),
        ("${directory:12ab}/a/b.csv and ../a/b", None),
    ],
)
def test_strip_absolute_paths_keeps_file_names(text, expected):
    assert strip_absolute_paths(text) == (expected or text)


@pytest.mark.parametrize(
    "code",
    [
        "def connect(key):\n    raise OSError('refused')\nconnect(\n    'SECRET',\n)\n",
        "key = 'SECRET' +\n",
        "try:\n    {}['SECRET' * 0]\nexcept KeyError as e:\n    raise ExceptionGroup('', [e])\n",
    ],
)
def test_redact_traceback_removes_source_lines(project, code):
    write_files({"task.py": code})
    with pytest.raises((OSError, SyntaxError, ExceptionGroup)) as caught:
        exec(compile(code, str(project / "task.py"), "exec"), {})
    text = "".join(traceback.format_exception(caught.value))
    redacted = redact_traceback(text)
    assert "SECRET" in text and "SECRET" not in redacted
    assert 'File "task.py", line' in redacted and type(caught.value).__name__ in redacted
    assert str(project.parent) not in redacted
