# @package _global_
env:
  id: Swimmer-v5
steps: 300000
seeds: 20
gamma: [0.99, 0.9999] # RL Zoo's tuned value is 0.9999
gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1]
