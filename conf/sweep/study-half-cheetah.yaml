# @package _global_
defaults: [lambda, _self_]
env:
  id: HalfCheetah-v5
steps: 1000000
