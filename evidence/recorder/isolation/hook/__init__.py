"""Code that also runs inside a step's own Python, from a copy under another name.

So it suits Python 3.7, imports its siblings relatively, and loads little that start-up has not loaded.
"""
