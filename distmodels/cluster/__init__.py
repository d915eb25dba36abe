"""All use of Dask. Importing this package is cheap; its modules import Dask."""
