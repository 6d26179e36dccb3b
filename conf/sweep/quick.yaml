# @package _global_
# The grid when neither gamma nor gae_lambda is given.
gamma: [0.9, 0.99]
gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 1]
seeds: auto
