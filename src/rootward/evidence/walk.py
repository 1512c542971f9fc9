"""The paths that leave an entity, within a budget.

A path repeats no entity, so one of two links or more never uses a fact between its own ends. Its
type is its sequence of directed relations. Its cost is −3·log₂ of the chance that a random walk of
that type takes it. Each length keeps its cheapest paths, so hubs are cut first.
"""

from typing import NamedTuple

import numpy as np

from rootward.evidence.arrays import Array
from rootward.evidence.compiled import subroutine
from rootward.graph.facts import Adjacency

MOST_LINKS = 6
COST_LEVELS = 256
_MOST_GROUPS = 64  # of an entity's relations that a path may continue by
_GROUP_COSTS = np.round(3 * np.log2(np.maximum(np.arange(1024), 1))).astype(np.int32)
TYPE_BITS = 39  # a type's hash; with 24 bits for a relation it fits a positive int64


class Paths(NamedTuple):
    """One walk's paths, by length. Path 0 is the start alone, and each other adds a link to one."""

    budget: int  # the most paths of each length
    longest: int
    ends: Array
    previous: Array  # the path that this one extends
    relations: Array  # of the last link
    types: Array
    costs: Array
    first_of_length: Array  # paths of n links are at first_of_length[n]:first_of_length[n + 1]
    histogram: Array  # scratch


def new_paths(budget: int, longest: int) -> Paths:
    size = 1 + budget * longest
    ends, previous, relations, costs = np.zeros((4, size), np.int32)
    ends[0] = -1  # no walk yet
    types, firsts = np.zeros(size, np.int64), np.zeros(longest + 2, np.int64)
    histogram = np.zeros(COST_LEVELS, np.int64)
    return Paths(budget, longest, ends, previous, relations, types, costs, firsts, histogram)


@subroutine
def _extended_type(before: int, relation: int) -> int:
    mixed = (before + relation + 1) * 0x2545F4914F6CDD1D
    return (mixed ^ (mixed >> 24)) & ((1 << TYPE_BITS) - 1)


@subroutine
def walk(links: Adjacency, start: int, paths: Paths) -> None:
    """Fill `paths` with the cheapest `budget` paths of each length from `start`."""
    ends, previous, costs, histogram = paths.ends, paths.previous, paths.costs, paths.histogram
    first_group, offsets = links.first_group, links.offsets
    ends[0], paths.first_of_length[1], size = start, 1, 1
    for length in range(1, paths.longest + 1):
        shorter = range(paths.first_of_length[length - 1], size)
        # The first round counts the paths at each cost, and the second adds the cheapest.
        cut, room_at_cut = COST_LEVELS, paths.budget
        for is_adding in range(2):
            for path in shorter:
                end = ends[path]
                last_group = min(first_group[end + 1], first_group[end] + _MOST_GROUPS)
                for group in range(first_group[end], last_group if costs[path] <= cut else 0):
                    count = offsets[group + 1] - offsets[group]
                    cost = costs[path] + _GROUP_COSTS[min(count, len(_GROUP_COSTS) - 1)]
                    if not is_adding:
                        histogram[cost] += count
                        continue
                    if cost >= cut:
                        count = min(count, room_at_cut) if cost == cut else 0
                        room_at_cut -= count
                    relation = links.relations[group]
                    kind = _extended_type(paths.types[path], relation)
                    for link in range(offsets[group], offsets[group] + count):
                        there, earlier = links.neighbours[link], path
                        while earlier and ends[earlier] != there:
                            earlier = previous[earlier]
                        if ends[earlier] != there:
                            ends[size], previous[size], costs[size] = there, path, cost
                            paths.relations[size], paths.types[size] = relation, kind
                            size += 1
            for cost in range(0 if is_adding else COST_LEVELS):
                if cut == COST_LEVELS and histogram[cost] > room_at_cut:
                    cut = cost
                elif cut == COST_LEVELS:
                    room_at_cut -= histogram[cost]
                histogram[cost] = 0
        paths.first_of_length[length + 1] = size
