"""Classifiers for incomplete data: ANN-MIND, and what it is set against."""
