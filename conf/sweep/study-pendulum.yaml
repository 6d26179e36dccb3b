# @package _global_
env:
  id: Pendulum-v1
steps: 200000
seeds: 30
gamma: [0.9, 0.95, 0.99, 0.995]
gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1]
