"""The one loop over the rows, on threads or on Dask."""
