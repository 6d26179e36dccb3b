# @package _global_
env:
  id: Hopper-v5
steps: 1000000
