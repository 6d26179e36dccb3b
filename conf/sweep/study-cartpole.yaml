# @package _global_
# The cart-pole grid of the GAE paper (Schulman et al., 2015).
env:
  id: CartPole-v1
  max_episode_steps: 1000
gamma: [0.92, 0.96, 0.98, 0.99, 1]
gae_lambda: [0, 0.36, 0.68, 0.84, 0.92, 0.96, 0.98, 0.99, 1]
seeds: 80 # a verdict among 45 cells needs this many
steps: 60000
