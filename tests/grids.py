"""Reading the grids that the tests of the configuration expand."""

from gaesweep.config.grid import expand_grid


def list_values(key, *overrides, config=None):
    return [cell.columns[key] for cell in expand_grid(overrides, config).cells]


def list_ids(grid):
    return sorted(cell.id for cell in grid.cells), grid.seeds


def make_cell(*overrides, config=None):
    [cell] = expand_grid(["sweep=null", *overrides], config).cells
    return cell
