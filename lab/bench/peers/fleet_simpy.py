"""fleet.yml in SimPy, for the number of seconds given. Prints its requests and their p99.

It is the least that gives the same answer: it has no deadlines, timeouts, health checks or
timeline, all of which the simulator pays for.
"""

import itertools
import random
import sys
from collections.abc import Iterator

import simpy  # type: ignore[import]

NODES, THREADS, CONNECTIONS, RATE = 12, 200, 20, 3000
MEAN_SLEEP, MEAN_QUERY = 0.020, 0.040

world = simpy.Environment()
latencies: list[float] = []


def request(threads: simpy.Resource, connections: simpy.Resource) -> Iterator[object]:
    arrived = world.now
    with threads.request() as thread:
        yield thread
        yield world.timeout(random.expovariate(1 / MEAN_SLEEP))
        with connections.request() as connection:
            yield connection
            yield world.timeout(random.expovariate(1 / MEAN_QUERY))
    latencies.append(world.now - arrived)


def clients(seconds: float) -> Iterator[object]:
    nodes = [
        (simpy.Resource(world, THREADS), simpy.Resource(world, CONNECTIONS)) for _ in range(NODES)
    ]
    for node in itertools.cycle(nodes):
        yield world.timeout(random.expovariate(RATE))
        if world.now >= seconds:
            return
        world.process(request(*node))


random.seed(1)
world.process(clients(float(sys.argv[1])))
world.run()
print(len(latencies), sorted(latencies)[len(latencies) * 99 // 100])
