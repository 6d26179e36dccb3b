# @package _global_
env:
  id: Walker2d-v5
steps: 1000000
