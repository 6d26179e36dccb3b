# @package _global_
# Part of study-cartpole on other seeds, so that `gaesweep reproduce` is an independent sample.
defaults: [study-cartpole, _self_]
gamma: [0.92, 0.99]
gae_lambda: [0, 0.68, 0.84, 0.92, 0.96, 0.98, 0.99, 1]
seeds: range(100,140)
