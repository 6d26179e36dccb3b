"""Copying a run's policy out of a sweep, as files that stock SB3 reads."""

from pathlib import Path

from gaesweep.errors import InputError
from gaesweep.files import require_directory, write_atomically
from gaesweep.storage.records import ModelFiles

POLICY, NORMALIZER, WRAPPER_STATISTICS = "policy.zip", "vecnormalize.pkl", "wrappers.npz"
# integrations.export writes these.
ZOO_ENTRY, SB3_SCRIPT, SPACE_ADAPTER = "ppo.yml", "train_ppo.py", "space_adapter.py"


def check_export_directory(directory: Path) -> None:
    """Refuse a `directory` that is a file or that already holds a file of an export."""
    require_directory("--export", directory)
    for name in (POLICY, NORMALIZER, WRAPPER_STATISTICS, ZOO_ENTRY, SB3_SCRIPT, SPACE_ADAPTER):
        if (directory / name).exists():
            raise InputError(
                f"--export: {directory} holds a policy already ({name}); name a new directory"
            )


def export_policy(files: ModelFiles, directory: Path) -> list[Path]:
    """Copy those of the run's `files` that exist into `directory`, and return the new paths."""
    sources = {
        directory / POLICY: files.model,
        directory / NORMALIZER: files.normalizer,
        directory / WRAPPER_STATISTICS: files.wrapper_state,
    }
    targets = [target for target, source in sources.items() if source.exists()]
    for target in targets:
        write_atomically(target, sources[target].read_bytes())
    return targets
