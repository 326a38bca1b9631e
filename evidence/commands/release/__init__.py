"""Makes, signs and shows release files."""
