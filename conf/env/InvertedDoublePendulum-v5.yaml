# @package _global_
env:
  id: InvertedDoublePendulum-v5
steps: 200000
