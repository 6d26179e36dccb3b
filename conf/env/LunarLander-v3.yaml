# @package _global_
env:
  id: LunarLander-v3
steps: 500000
