"""The `gapless` command: a file per sub-command, and their typed options."""
