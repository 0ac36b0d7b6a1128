"""Searches for tests."""

import random

from tests.support.campaigns import campaign
from tests.support.specs import spec

OSD = "cluster.config.osd."
HARMFUL = "cluster.config.client.rbd_qos_iops_limit"


def planted_search(name):
    """The template holds each image to 10 operations a second, which no noise of a shared machine can hide."""
    template = {
        "cluster": {
            "provisioner": "direct",
            "osds": {"nodes": 1},
            "config": {
                "client": {"rbd_qos_iops_limit": 10},
                "osd": {"osd_op_history_size": 20, "osd_map_cache_size": 50},
            },
        },
        "clients": {"nodes": 1},
        "pools": [{"name": "p", "replicated": {"size": 1}, "pgs": 8}],
        "workloads": [
            {
                "name": "w",
                "rbd": {"operations": ["randRead"], "blockSizes": ["4Ki"]},
                "dataSet": "16Mi",
                "concurrency": [2],
                "warmup": "1s",
                "duration": "2s",
                "repetitions": 1,
            }
        ],
    }
    parameters = {HARMFUL: [0, 10], OSD + "osd_op_history_size": [20, 40], OSD + "osd_map_cache_size": [50, 100]}
    search = {"maximize": "opsPerSecond", "parameters": parameters, "maxBuilds": 12}
    return campaign(name) | {"spec": {"template": {"spec": template}, "search": search}}


SHARDS, THREADS, CACHE = (OSD + name for name in ("osd_op_num_shards", "ms_async_op_threads", "osd_map_cache_size"))
PARAMETERS = {SHARDS: [1, 2, 4, 8], THREADS: {"min": 1, "max": 5}, CACHE: [50, 100, 200]}


def search_spec(template=None, **fields):
    search = {"maximize": "bytesPerSecond", "parameters": PARAMETERS, "maxBuilds": 20} | fields
    return {"template": {"spec": spec(**template or {})}, "search": {k: v for k, v in search.items() if v is not None}}


def option(built, path, default=None):
    return built.get("cluster", {}).get("config", {}).get("osd", {}).get(path.removeprefix(OSD), default)


def more_shards_are_faster(seed=1):
    """Only the shards matter, and the template has two."""
    noise = random.Random(seed)
    return lambda built: 1e8 * option(built, SHARDS, 2) ** 0.4 * noise.lognormvariate(0, 0.02)
