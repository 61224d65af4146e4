"""Predicting a class or a number from incomplete data: ANN-MIND, and what it is set against."""
