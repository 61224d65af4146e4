"""The methods for tables alone."""
