"""Hydra's own keys and flags: those that have a meaning here, and the equivalents of the rest."""

import re
from collections.abc import Iterable

from gaesweep.config.keys import normalize_key
from gaesweep.errors import InputError

# Every sweep is a multirun.
MULTIRUN_FLAGS = ("-m", "--multirun")
PARAMS_PREFIX = "hydra.sweeper.params."
OUTPUT_DIRECTORY_KEYS = ("hydra.sweep.dir", "hydra.run.dir")

# These describe what gaesweep does already, or outputs of Hydra that do not exist here.
_NO_EFFECT = re.compile(
    r"hydra[./](mode|verbose|output_subdir|sweep\.subdir|job\.name|job\.config|job_logging"
    r"|hydra_logging|help|hydra_help|sweeper\.max_batch_size)\b.*"
    r"|hydra\.job\.chdir=(false|null)|hydra/launcher=(basic|joblib)|hydra/sweeper=basic",
    re.IGNORECASE | re.DOTALL,
)
_EQUIVALENTS = {
    "hydra.launcher.n_jobs": "use -j N for the number of workers",
    "hydra.launcher.timeout": "use --timeout SECONDS for a run, or --time-limit for the sweep",
    "hydra.launcher": "use -j N on this machine, or --scheduler ADDRESS for a Dask cluster",
    "hydra.sweeper": "list each key's values, and use seeds=auto to allocate runs adaptively",
    "hydra.job.chdir": "runs stay in the working directory; use --out DIR for the results",
    "hydra.job.env": "set the variables before the command, and workers inherit them",
    "hydra.searchpath": "keep the files of a defaults list in the directory of --config FILE",
}
FLAG_EQUIVALENTS = {
    **dict.fromkeys(("--config-name", "--config-path", "--config-dir"), "--config FILE"),
    **dict.fromkeys(("-cn", "-cp", "-cd"), "--config FILE"),
    **dict.fromkeys(("--cfg", "-c", "--resolve", "--info", "-i"), "--dry-run"),
}


def convert_hydra_overrides(overrides: Iterable[str]) -> list[str]:
    """Return `overrides` with Hydra's own keys and flags translated or dropped.

    The keys in OUTPUT_DIRECTORY_KEYS remain. Raises InputError for a key with no meaning here.
    """
    parameters, translated = {}, []
    for override in overrides:
        text = override.strip().lstrip("+")
        key = text.partition("=")[0].strip()
        if key.startswith(PARAMS_PREFIX):
            name = normalize_key(key.removeprefix(PARAMS_PREFIX).lstrip("+"))
            parameters[name] = text.removeprefix(PARAMS_PREFIX)
        elif key in OUTPUT_DIRECTORY_KEYS:
            translated.append(re.sub(r"\$\{hydra[.:]job\.name\}", "gaesweep", text))
        elif not re.match(r"hydra[./]", key):
            translated += [] if key in MULTIRUN_FLAGS else [override]
        elif not _NO_EFFECT.fullmatch(text):
            path = key.replace("/", ".")
            matches = (hint for prefix, hint in _EQUIVALENTS.items() if path.startswith(prefix))
            hint = next(matches, "remove it; `gaesweep run --help` lists the options")
            raise InputError(f"{key} is not supported: {hint}.")
    # As in Hydra, a sweep parameter replaces the file's own value of that key.
    kept = [x for x in translated if normalize_key(x.partition("=")[0]) not in parameters]
    return [*kept, *parameters.values()]
