"""Random completions of a table, for multiple imputation."""
