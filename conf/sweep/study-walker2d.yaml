# @package _global_
env:
  id: Walker2d-v5
steps: 1000000
seeds: 10
gamma: 0.99
gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1]
