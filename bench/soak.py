#!/usr/bin/env python3
"""Runs many short jobs through the operator, and fails if its memory, threads, descriptors or series grow."""

import argparse
import json
import queue
import sys

from large_cluster import BATCH_JOBS, JOBS, PODS, large_cluster, pod_of, pod_status, training_job
from local_cluster import Object, wait_for

ROUNDS = 10
AT_ONCE = 100
# An early peak would hide a slow leak, and a host that pages out the program's code would hide it from the resident
# size, so the data alone counts too. Idle connections close on a timer, so their number varies.
ALLOWED_GROWTH = {"MiB": 2, "peakMiB": 2, "dataMiB": 2, "threads": 0, "descriptors": 4, "series": 2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=20000)
    count = parser.parse_args().jobs
    with large_cluster("--profile-interval=60s", "--status-interval=60s") as cluster:
        cluster.add_nodes(2 * AT_ONCE // 8)
        launched: queue.Queue[Object] = queue.Queue()
        cluster.follow(BATCH_JOBS.format("default"), launched.put)

        def submit(number: int) -> None:
            cluster.call("POST", JOBS.format("default"), training_job(f"short-{number}", ttlSecondsAfterFinished=0))

        def finish(job: Object) -> None:
            """As the Job controller, a kubelet and the garbage collector would."""
            pod = cluster.call("POST", PODS.format("default"), pod_of(job, cluster.nodes[0]))["metadata"]["name"]
            cluster.call("PATCH", f"{PODS.format('default')}/{pod}/status", pod_status("Succeeded", 0))
            cluster.call(
                "DELETE", f"{BATCH_JOBS.format('default')}/{job['metadata']['name']}?propagationPolicy=Background"
            )

        samples = []
        for first in range(0, count, AT_ONCE):
            cluster.each(submit, range(first, first + AT_ONCE))
            cluster.each(finish, (launched.get(timeout=120) for _ in range(AT_ONCE)))
            wait_for(
                "the jobs to expire", lambda: not cluster.call("GET", JOBS.format("default") + "?limit=1")["items"]
            )
            cluster.call("DELETE", PODS.format("default"))
            if (first + AT_ONCE) % (count // ROUNDS) == 0:
                samples.append({"jobs": first + AT_ONCE, **cluster.usage(), "series": len(cluster.series())})
                print(json.dumps(samples[-1]), flush=True)

    grown = [key for key, allowed in ALLOWED_GROWTH.items() if samples[-1][key] > samples[0][key] + allowed]
    if grown:
        sys.exit(f"these grew: {', '.join(grown)}")


if __name__ == "__main__":
    main()
