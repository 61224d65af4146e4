"""The second paper's study, as queued DVC experiments. `make sweep` runs it."""
