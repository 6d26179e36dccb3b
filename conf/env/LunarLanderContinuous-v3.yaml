# @package _global_
env:
  id: LunarLanderContinuous-v3
steps: 500000
