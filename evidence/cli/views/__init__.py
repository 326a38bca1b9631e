"""The views that several verbs share, and those of `check`. Any other is in its verb's module."""
