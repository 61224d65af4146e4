"""What a study gives a paper: ranks and their test, tables in three formats, and figures."""
