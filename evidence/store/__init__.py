"""Where a project's bundles lie: its local runs, its pins, and in `shared/` the store of `push`."""
