"""Find out which γ and λ to use with PPO."""

# Torch, Numba and pandas take seconds to load.
lazy from gaesweep.algorithms.gae import gae
lazy from gaesweep.algorithms.ppo import GaePPO
lazy from gaesweep.api import run
lazy from gaesweep.errors import InputError
lazy from gaesweep.results import Results, load
lazy from gaesweep.stats.comparison import compare

__all__ = ["GaePPO", "InputError", "Results", "compare", "gae", "load", "run"]
