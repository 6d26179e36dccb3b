"""Other tools' formats: RL Zoo, SB3 and CleanRL logs, and TensorBoard."""
