"""The stored formats: reads, checks, writes and signs bundles, packs and release files."""
