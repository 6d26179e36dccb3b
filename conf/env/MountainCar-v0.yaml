# @package _global_
env:
  id: MountainCar-v0
steps: 500000
