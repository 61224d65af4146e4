"""SoftImpute (Mazumder, Hastie and Tibshirani, 2010), as an example of a method of your own."""

import numpy as np


class SoftImpute:
    def __init__(self, shrink=0.2, rounds=20):
        self.shrink, self.rounds = shrink, rounds  # the threshold is this share of the largest singular value

    def fit(self, X):
        self.mean = np.nanmean(X, axis=0)
        gaps, Z = np.isnan(X), np.nan_to_num(X - self.mean)
        for _ in range(self.rounds if gaps.any() else 1):
            _, s, Vt = np.linalg.svd(Z, full_matrices=False)
            self.smoother = Vt.T * (1 - self.shrink * s[0] / s.clip(1e-12)).clip(0) @ Vt
            Z = np.where(gaps, Z @ self.smoother, Z)
        return self

    def transform(self, X):
        gaps, Z = np.isnan(X), np.nan_to_num(X - self.mean)
        for _ in range(self.rounds):
            Z = np.where(gaps, Z @ self.smoother, Z)
        return np.where(gaps, Z + self.mean, X)
