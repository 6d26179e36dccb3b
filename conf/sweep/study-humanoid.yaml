# @package _global_
env:
  id: Humanoid-v5
steps: 10000000
seeds: 10
gamma: [0.98, 0.99, 0.995, 0.999]
gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1]
