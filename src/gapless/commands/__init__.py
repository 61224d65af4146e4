"""What each `gapless` command does."""
