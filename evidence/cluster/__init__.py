"""Records runs on the workers of a Dask cluster. Only `client.py` and `plugins.py` import Dask."""
