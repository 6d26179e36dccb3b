# @package _global_
env:
  id: Pusher-v5
steps: 1000000
