"""Makes steps load the project from the snapshot, and says where they would not."""
