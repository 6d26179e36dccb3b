"""A Dask cluster in the test's own process."""

from distributed import LocalCluster


def start_loopback_cluster(worker_count):
    """Every address is given, since Dask would otherwise probe a public one to choose its own."""
    return LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )
