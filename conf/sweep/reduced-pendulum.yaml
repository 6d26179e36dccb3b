# @package _global_
# Part of study-pendulum on other seeds, so that `gaesweep reproduce` is an independent sample.
defaults: [study-pendulum, _self_]
gamma: 0.99
seeds: range(100,130)
