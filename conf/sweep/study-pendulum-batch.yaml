# @package _global_
# Extends study-pendulum, which has ppo.n_steps=2048, with two more batch sizes.
defaults: [study-pendulum, _self_]
gamma: 0.99
ppo:
  n_steps: [512, 8192]
