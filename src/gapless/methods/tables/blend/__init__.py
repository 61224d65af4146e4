"""The parts that `auto` blends on tables."""
