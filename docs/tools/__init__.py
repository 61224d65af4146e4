"""What builds the manual, beside Sphinx."""
