"""Torch modules and the one training loop. Nothing here knows about files or frames."""
