# @package _global_
defaults: [lambda, _self_]
env:
  id: Hopper-v5
steps: 1000000
