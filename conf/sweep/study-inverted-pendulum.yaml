# @package _global_
defaults: [lambda, _self_]
env:
  id: InvertedPendulum-v5
steps: 50000
