"""A module's workloads, each with the function that makes its inputs."""
import math


class Portfolio:
    def __init__(self):
        self._entries = []

    def inputs_of(self, function, *sizes):
        return lambda build: self._entries.append((function, build, sizes))

    def workloads(self, largest_size=math.inf):
        for function, build, sizes in self._entries:
            yield function, list(build(*(min(size, largest_size) for size in sizes)))
