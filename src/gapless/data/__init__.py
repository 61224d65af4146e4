"""The codecs between users' data and the methods' matrices, and the saved-imputer file."""
