"""Planning a sweep, allocating seeds, and training runs on local or Dask workers."""
