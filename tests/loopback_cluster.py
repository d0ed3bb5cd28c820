"""A real Ray cluster of two nodes on loopback, one core each."""

import os
import secrets
from contextlib import contextmanager
from unittest.mock import patch

from everlearn.tasks import on_loopback


@contextmanager
def two_nodes():
    with patch.dict(os.environ, RAY_AUTH_TOKEN=secrets.token_hex()), on_loopback():
        from ray.cluster_utils import Cluster

        cluster = Cluster(shutdown_at_exit=True)
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=1, object_store_memory=100 << 20, include_dashboard=False)
            yield cluster
        finally:
            cluster.shutdown()
