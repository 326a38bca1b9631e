"""One module for each use of the tool. Actions return values and print nothing."""
