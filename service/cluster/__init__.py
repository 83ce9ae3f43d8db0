"""One run spread over a Dask cluster, with the run's own process as the client."""
