"""Runs that take longer than the default pipeline. The Makefile names them."""
