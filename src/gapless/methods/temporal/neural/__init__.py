"""The network that fills a series, one gap at a time, with weights that all columns share.

surroundings   what lies around every cell of a piece, and how the columns are related
evidence       for chosen gaps: the simple estimates, and what the related columns did meanwhile
model          the network, which weighs that evidence
training       the masked examples from which it learns, and its use on a piece
format2        the network of imputers that were saved in format 2

A constant that is called "tuned" was chosen on the validation parts of the four suites of series.
"""
