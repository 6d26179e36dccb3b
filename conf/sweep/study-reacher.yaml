# @package _global_
env:
  id: Reacher-v5
steps: 200000
seeds: 30
gamma: 0.99
gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1]
ppo:
  n_steps: [512, 2048, 8192]
