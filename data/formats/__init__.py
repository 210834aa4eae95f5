"""One module for each layout of data set."""
