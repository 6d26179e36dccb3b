# @package _global_
# The whole range of λ at the usual γ, with enough seeds for a verdict.
gamma: 0.99
gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1]
seeds: 10
