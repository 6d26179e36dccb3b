# @package _global_
env:
  id: HumanoidStandup-v5
steps: 10000000
