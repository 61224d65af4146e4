"""What Python users call: the estimators, their input checks, and the pooling of analyses."""
