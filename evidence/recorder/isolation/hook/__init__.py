"""The import hook, which runs inside a step's own Python, from a copy under another name.

So it suits Python 3.7, imports its siblings relatively, and loads little that start-up has not loaded.
The rest of `isolation` uses `paths`, `installs` and `programs` too, so that both sides agree on which files
are the project's. Nothing outside `isolation` may import them.
"""
