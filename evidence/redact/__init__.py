"""Secret rules and the streaming scanner."""
