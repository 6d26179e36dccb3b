"""Upgrades of stored files to the current format, applied in memory when a file is read.

Format 2 removes absolute paths from sweep.yaml, and stores a pending run's curve by column. The
tables only gained optional columns, so they need no migration.
"""

import re
from typing import Any

from gaesweep.config.columns import CURVE_COLUMNS
from gaesweep.storage.origins import compute_path_digests, shorten_path

FORMAT = 2
_ABSOLUTE_PYTHON_PATH = re.compile(r"""(?<=[=,:\['"\s])/(?!/)[^,:'"]*\.py(?=\\?:)""")


def migrate_manifest(content: dict[str, Any]) -> dict[str, Any]:
    """Return the parsed sweep.yaml `content` in the current format."""
    if content["format"] == 1:
        commands = [_migrate_command(fields, content["versions"]) for fields in content["commands"]]
        return {**content, "format": 2, "commands": commands}
    return content


def migrate_pending_run(content: dict[str, Any]) -> dict[str, Any]:
    """Return the parsed pending file `content` in the current format."""
    if isinstance(points := content["curve"], list):
        curve = dict(zip(CURVE_COLUMNS[1:], zip(*points, strict=True), strict=False))
        return {**content, "curve": curve}
    return content


def _migrate_command(fields: dict[str, Any], versions: dict[str, Any]) -> dict[str, Any]:
    origins = fields.get("origins", [])
    relative_paths = {absolute: relative for relative, absolute in (o["places"] for o in origins)}

    def replace_path(match: re.Match[str]) -> str:
        return shorten_path(relative_paths.get(match[0], match[0]))

    return {
        **fields,
        "overrides": [
            _ABSOLUTE_PYTHON_PATH.sub(replace_path, str(override))
            for override in fields["overrides"]
        ],
        "origins": [
            {
                **origin,
                "places": [" ".join(map(shorten_path, origin["places"][0].split(" ")))],
                "path_digests": compute_path_digests(origin["places"]),
            }
            for origin in origins
        ],
        # Rows of format 1 lack the training libraries' versions, which only the manifest had.
        "versions": versions,
    }
