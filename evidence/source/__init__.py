"""Git facts, digests and snapshots. The only importer of GitPython."""
