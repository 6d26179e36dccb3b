"""Defaults that several packages share. `--help` reads them, so this module imports nothing."""

DEFAULT_METRIC = "auc"
DEFAULT_CONFIDENCE = 0.95
DEFAULT_EPISODES = 20  # of `gaesweep evaluate`
DEFAULT_WIDTH = 6.75  # of a figure, in inches: the text width of a two-column paper
# The seed counts of `seeds=auto`.
INITIAL_SEED_COUNT = 3
DEFAULT_MAX_SEEDS = 300
