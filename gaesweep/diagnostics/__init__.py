"""The bias and variance of the advantage estimator against λ."""
