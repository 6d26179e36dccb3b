# @package _global_
# One row of the paper's grid, with the critic trained as the paper trained it.
defaults: [study-cartpole, _self_]
gamma: 0.99
value_lambda: 1
seeds: 30
