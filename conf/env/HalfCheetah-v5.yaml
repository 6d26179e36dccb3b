# @package _global_
env:
  id: HalfCheetah-v5
steps: 1000000
