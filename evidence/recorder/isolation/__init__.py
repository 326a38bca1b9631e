"""Makes steps load the project from the snapshot, and reports where they did not."""
