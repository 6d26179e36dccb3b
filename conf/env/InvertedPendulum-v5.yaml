# @package _global_
env:
  id: InvertedPendulum-v5
steps: 50000
