"""From a grid to its runs. Probing the environments resolves each cell's identity."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

lazy from gymnasium.spaces import Box

from gaesweep.config.grid import Grid
from gaesweep.config.ids import compute_digest, format_setting, make_slug, parse_setting
from gaesweep.config.settings import Cell, Run, get_default_net_arch
from gaesweep.envs.records import Environment, ProbeResult
from gaesweep.envs.source import OUTPUT
from gaesweep.errors import InputError
from gaesweep.execution.environments import check_environments, probe_environments
from gaesweep.execution.local import LocalWorkers
from gaesweep.storage.manifest import Command
from gaesweep.storage.origins import Origin
lazy from gaesweep.algorithms.compiled.eligibility import find_unsupported_feature
lazy from gaesweep.envs.space_adapter import MIN_CNN_SIZE, is_cnn_image
lazy from gaesweep.envs.spaces import choose_policy_name, list_space_parts
lazy from gaesweep.execution.memory import check_memory, estimate_memory


@dataclass(frozen=True)
class Plan:
    """What one command trains.

    Attributes:
        command: What the manifest records of it.
        cells: Its distinct cells, each with its engine, network and source resolved.
        environments: The cells' environments, by `EnvConfig.key`.
        notes: Sentences that say which cells the compiled engine cannot take.
    """

    command: Command
    cells: list[Cell]
    environments: dict[str, Environment]
    notes: list[str]

    def list_runs(self) -> list[Run]:
        """Return the runs seed by seed, so that a partial sweep already compares every cell."""
        return [Run(cell, seed) for seed in self.command.seeds for cell in self.cells]


def get_default_directory(grid: Grid) -> Path:
    """Return the directory of a sweep of `grid` that has no `--out`."""
    names = sorted({make_slug(cell.env.id.rpartition(":")[2]) for cell in grid.cells})
    return Path("results/sweeps", make_slug("+".join(names)))


def make_plan(
    grid: Grid,
    workers: LocalWorkers,
    timeout: float | None,
    scheduler: str | None,
    sweep_directory: Path,
) -> Plan:
    """Probe the environments of `grid`, and resolve its cells. Nothing is written.

    Args:
        grid: The cells and seeds.
        workers: The processes that probe.
        timeout: The `--timeout` option.
        scheduler: The `--scheduler` option.
        sweep_directory: The sweep, which need not exist.
    """
    configs = [cell.env for cell in grid.cells]
    environments = probe_environments(configs, grid.objects, workers, timeout, sweep_directory)
    notes: dict[str, None] = {}
    cells_by_id = {}
    for cell in grid.cells:
        environment = environments[cell.env.key]
        _check_settings(cell, environment.probe)
        if policy := grid.zoo_policies.get(cell.env.key):
            _check_zoo_policy(policy, cell, environment.probe)
        reason = find_unsupported_feature(environment.probe.observation_space)
        if reason and cell.engine == "auto":
            notes[f"{cell.env.columns['env']} takes SB3's slower loops where {reason}."] = None
        cell = _resolve_cell(cell, environment, is_compiled=cell.engine == "auto" and not reason)
        cells_by_id[cell.id] = cell
    cells = list(cells_by_id.values())
    given = {"--scheduler": scheduler, "--timeout": timeout and format_setting(timeout)}
    options = [word for name, value in given.items() if value for word in (name, value)]
    origins = _list_origins(cells, environments)
    command = Command(
        grid.overrides, _collect_settings(cells), grid.seeds, list(cells_by_id), options, origins
    )
    return Plan(command, cells, environments, list(notes))


def check_trainable(plan: Plan, cells: list[Cell], workers: LocalWorkers) -> None:
    """Raise InputError if a run that is about to train is certain to fail.

    Args:
        plan: The plan.
        cells: The cell of each run that is to train.
        workers: The local workers.
    """
    if "--scheduler" not in plan.command.options:  # a cluster's memory is unknown
        estimates = {
            cell_id: estimate_memory(cell, plan.environments[cell.env.key].probe)
            for cell_id, cell in {cell.id: cell for cell in cells}.items()
        }
        check_memory([(cell, estimates[cell.id]) for cell in cells], workers.count_slots())
    check_environments(plan.environments, cells, workers)


def _check_settings(cell: Cell, probe: ProbeResult) -> None:
    name, observations = cell.env.columns["env"], probe.observation_space
    if cell.ppo.use_sde and not isinstance(probe.action_space, Box):
        raise InputError(f"ppo.use_sde needs continuous actions, which {name} lacks")
    if cell.frame_stack and not all(isinstance(p, Box) for p in list_space_parts(observations)):
        raise InputError(
            f"frame_stack needs Box observations, and {name} has {observations}; "
            "add env.wrappers=[FlattenObservation]"
        )


def _check_zoo_policy(policy: str, cell: Cell, probe: ProbeResult) -> None:
    """Without a CNN, MlpPolicy and MultiInputPolicy are the same network, so either is accepted."""
    observations = probe.observation_space
    selected = choose_policy_name(observations)
    has_cnn = any(map(is_cnn_image, list_space_parts(observations)))
    if policy == selected or not (has_cnn or policy == "CnnPolicy"):
        return
    hint = (
        "To train an MLP on the pixels, add env.wrappers=[FlattenObservation] normalize=obs."
        if has_cnn
        else f"A CNN needs uint8 images of at least {MIN_CNN_SIZE} × {MIN_CNN_SIZE}."
    )
    raise InputError(
        f"--zoo: the entry for {cell.env.columns['env']} has policy: {policy}, but gaesweep trains "
        f"{selected} on its observations, {observations}. Set policy: {selected} in a copy of the "
        f"file. {hint}"
    )


def _resolve_cell(cell: Cell, environment: Environment, is_compiled: bool) -> Cell:
    ppo = cell.ppo
    if ppo.net_arch is None:
        policy_name = choose_policy_name(environment.probe.observation_space)
        ppo = replace(ppo, net_arch=get_default_net_arch(policy_name))
    engine = "compiled" if is_compiled else "sb3"
    return replace(cell, ppo=ppo, engine=engine, source=environment.source.id)


def _list_origins(cells: list[Cell], environments: dict[str, Environment]) -> list[Origin]:
    groups = defaultdict(list)
    for cell in cells:
        names = (cell.columns["env"], cell.columns["env.wrappers"], cell.source or "")
        groups[names, cell.env.targets].append(cell)
    origins = []
    for (names, targets), members in groups.items():
        # A later source replaces this one if it has the same arguments or reads the same files.
        variants = set()
        for config in {cell.env.key: cell.env for cell in members}.values():
            data_files = environments[config.key].probe.data_files
            inputs = sorted(key for key, file in data_files.items() if file.digest != OUTPUT)
            variants |= {compute_digest(str(value), "v") for value in (config, inputs)}
        files = [target.rpartition(":")[0] for target in targets if ".py:" in target]
        cell_ids = [cell.id for cell in members if cell.source]
        origins.append(Origin.from_files(*names, files, cell_ids, sorted(variants)))
    return origins


def _collect_settings(cells: list[Cell]) -> dict[str, object]:
    """Return the value of each column, or the list of its values if it has several."""
    texts: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in cells:
        for key, text in cell.columns.items():
            texts[key][text] = None
    settings: dict[str, object] = {}
    for key, distinct in texts.items():
        values = [parse_setting(text) if text else None for text in distinct]
        settings[key] = values if len(values) > 1 else values[0]
    return settings
