"""Sums squares on a Ray cluster.

    kubectl ray job submit --working-dir examples/hello -- python hello.py 10
"""

import sys

import ray


@ray.remote
def square(n: int) -> int:
    return n * n


count = int(sys.argv[1])
total = sum(ray.get([square.remote(n) for n in range(1, count + 1)]))
print(f"The sum of the first {count} squares is {total}")
