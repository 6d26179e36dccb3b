"""PPO's inner loops, compiled with Numba."""
