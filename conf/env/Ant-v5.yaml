# @package _global_
env:
  id: Ant-v5
steps: 1000000
