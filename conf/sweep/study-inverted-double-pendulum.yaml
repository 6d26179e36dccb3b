# @package _global_
defaults: [lambda, _self_]
env:
  id: InvertedDoublePendulum-v5
steps: 200000
