# @package _global_
env:
  id: Humanoid-v5
steps: 10000000
