"""Reading and writing the files that users bring, and the data sets known by name."""
