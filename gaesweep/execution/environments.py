"""Probing a sweep's environments on the local workers, and checking them before training."""

import logging
import operator
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from gaesweep.config.ids import compute_digest
from gaesweep.config.settings import Cell, EnvConfig
from gaesweep.envs.definitions import collect_definitions
from gaesweep.envs.records import (
    MAX_EPISODE_STEPS,
    Environment,
    ProbeResult,
    describe_endless_episode,
)
from gaesweep.envs.snapshot import complete_snapshot, create_snapshot
from gaesweep.envs.source import Source, compute_data_id
from gaesweep.errors import InputError
from gaesweep.execution import job_functions
from gaesweep.execution.jobs import Job, JobResult
from gaesweep.execution.local import LocalWorkers
from gaesweep.storage.data_records import resolve_data_files

logger = logging.getLogger(__name__)

PROBE_TIMEOUT = 60
_EPISODE_TIMEOUT = 5


def probe_environments(
    configs: Iterable[EnvConfig],
    objects: Mapping[str, Any],
    workers: LocalWorkers,
    timeout: float | None,
    sweep_directory: Path,
) -> dict[str, Environment]:
    """Return each of `configs`, by its key, with its probe and its final source.

    Args:
        configs: The environments' settings, which may repeat.
        objects: The classes and factories that the user passed, by target.
        workers: The processes that build them.
        timeout: The seconds that each probe may take, if not PROBE_TIMEOUT.
        sweep_directory: The sweep, whose records of data files select a source's id.
    """

    @cache
    def list_builtin_specs() -> dict[str, Any]:
        result = workers.submit(Job(job_functions.load_spec_listing, (), PROBE_TIMEOUT)).result()
        if result.error:
            raise InputError(f"a worker could not list Gymnasium's ids: {result.error}")
        return result.value

    def is_builtin_spec(spec: Any) -> bool:
        return list_builtin_specs().get(spec.id) == spec

    by_key = {config.key: config for config in configs}
    drafts = {
        targets: create_snapshot(targets, collect_definitions(targets, objects, is_builtin_spec))
        for targets in {config.targets for config in by_key.values()}
    }
    futures = {
        key: workers.submit(
            Job(
                job_functions.load_probe, (config, drafts[config.targets]), timeout or PROBE_TIMEOUT
            )
        )
        for key, config in by_key.items()
    }
    probes = {key: _get_probe(config, futures[key].result()) for key, config in by_key.items()}
    futures = {
        key: workers.submit(
            Job(
                job_functions.load_data_file_check,
                (config, drafts[config.targets], probes[key].data_files),
                timeout or PROBE_TIMEOUT,
            )
        )
        for key, config in by_key.items()
        if probes[key].data_files
    }
    for key, future in futures.items():
        if data_files := future.result().value:  # the runs report a crash or a hang
            probes[key] = replace(probes[key], data_files=data_files)
    sources = {
        key: complete_snapshot(config.targets, drafts[config.targets], probes[key])
        for key, config in by_key.items()
    }
    return {
        key: Environment(probes[key], resolve_data_files(sweep_directory, by_key[key], source))
        for key, source in _separate_copies(by_key, sources).items()
    }


def check_environments(
    environments: Mapping[str, Environment], cells: Iterable[Cell], workers: LocalWorkers
) -> None:
    """Refuse `cells` if their episodes cannot be scored, and warn of what PPO will not respect.

    A crash or a hang here is left for the runs to report, since it need not occur in them all.
    """
    configs = {cell.env.key: cell.env for cell in cells}
    episodes, trajectories = [], []
    for key, config in configs.items():
        probe, source = environments[key].probe, environments[key].source
        if probe.time_limit is None or config.info_keys:
            job = Job(job_functions.load_episode_check, (config, source), _EPISODE_TIMEOUT)
            episodes.append((config, probe.time_limit, workers.submit(job)))
        # The probe's one instance and few steps miss a random constructor and rare noise.
        if source.code_id or not probe.is_repeatable:
            seconds = _EPISODE_TIMEOUT if probe.is_repeatable else PROBE_TIMEOUT
            job = Job(job_functions.load_trajectory_check, (config, source), seconds)
            trajectories.append((config, [workers.submit(job), workers.submit(job)]))
    for config, time_limit, future in episodes:
        if (result := future.result()).bad_input:
            raise InputError(f"{config}: {config.redact(result.error)}")
        if time_limit is None and result.value is False:
            raise InputError(f"{config}: {describe_endless_episode(MAX_EPISODE_STEPS)}")
    unseeded = [
        config
        for config, futures in trajectories
        if any(map(operator.ne, *(f.result().value or () for f in futures), strict=False))
    ]
    for name in dict.fromkeys(config.columns["env"] for config in unseeded):
        logger.warning(
            "%s gives different episodes for the same seed, so its runs will not repeat. Draw its "
            "random numbers from self.np_random, in reset and step.",
            name,
        )
    masked = [config for key, config in configs.items() if environments[key].probe.has_action_masks]
    for name in dict.fromkeys(config.columns["env"] for config in masked):
        logger.warning(
            "%s has action_masks(), which PPO ignores: it will also take the masked actions.", name
        )


def _get_probe(config: EnvConfig, result: JobResult) -> ProbeResult:
    if result.bad_input:
        raise InputError(config.redact(result.error))
    if result.error:
        hint = "; --timeout gives it longer" if result.error.startswith("timed out") else ""
        message = f"{config} could not be built and stepped: {result.error}{hint}"
        raise InputError(config.redact("\n".join(filter(None, [message, result.traceback]))))
    return result.value


def _separate_copies(
    configs: Mapping[str, EnvConfig], sources: dict[str, Source]
) -> dict[str, Source]:
    """Keep apart equal files in different directories, whose data the probe may not have read."""
    keys_by_content = defaultdict(list)
    for key, source in sources.items():
        data_id = compute_data_id(source.data_files.values())
        keys_by_content[str(configs[key]), source.code_id, data_id].append(key)
    separated = dict(sources)
    for keys in keys_by_content.values():
        directories = {key: os.path.relpath(sources[key].base_directory) for key in keys}
        if len(set(directories.values())) > 1:
            for key, directory in directories.items():
                separated[key] = replace(sources[key], namespace=compute_digest(directory, "n"))
    return separated
