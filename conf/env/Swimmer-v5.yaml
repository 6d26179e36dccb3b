# @package _global_
env:
  id: Swimmer-v5
steps: 300000
