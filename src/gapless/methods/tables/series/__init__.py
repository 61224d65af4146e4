"""What a row's group and its neighbours in time say about its gaps."""
