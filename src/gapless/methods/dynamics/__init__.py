"""Imputation by auto-encoder dynamics: what `dae` and `wae` share."""
