"""Between users' data and the methods' matrices. `table` and `images` do not import each other."""
