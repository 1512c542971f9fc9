"""A seeded hold-out that leaves the training graph whole."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from rootward.graph.facts import Integers, Triples, run_starts
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import link_matrix
from rootward.graph.mirrors import find_rules, implied, shared_pairs
from rootward.progress import count

# `valid` and `test` each get a twentieth of the facts. A small graph gives up to a tenth to reach
# the lower of these sizes.
_ENOUGH, _PLENTY = 100, 10_000


def hold_out(
    graph: Graph, seed: int, target: int | None = None, keep: NDArray[np.bool_] | None = None
) -> tuple[Graph, list[str]]:
    """The graph in three splits, and notes on what limited them.

    `target` is the one relation to hold out. `keep` marks facts that must stay in training.
    """
    facts, relations, random = graph.train, len(graph.relations), np.random.default_rng(seed)
    bundle_of = bundles(facts, relations, target)
    sizes = np.bincount(bundle_of, minlength=len(facts)).astype(np.int32)

    # A bundle is held out whole, and goes by its leading fact. Early ones are the last to go.
    leaders = random.permutation(np.flatnonzero(sizes).astype(np.int32))
    may_go = np.ones(len(facts), bool) if target is None else facts[:, 1] == target
    if keep is not None:
        may_go[bundle_of[keep]] = False
    leaders = np.concatenate((leaders[~may_go[leaders]], leaders[may_go[leaders]]))
    heads, kinds, tails = (column[leaders] for column in facts.T)
    needed = _spanning_forest(heads, tails, len(graph.entities)) | (heads == tails)
    needed |= ~may_go[leaders]
    needed[_one_per_relation(facts, relations, leaders, bundle_of, needed)] = True
    free = np.flatnonzero(~needed)[::-1]

    eligible = len(facts) if target is None else int(sizes[leaders[kinds == target]].sum())
    wanted = 2 * min(max(eligible // 20, min(_ENOUGH, eligible // 10)), _PLENTY)
    chosen = free[_in_proportion(kinds[free], np.bincount(kinds), wanted, random)]
    chosen = chosen[np.cumsum(sizes[leaders[chosen]]) - sizes[leaders[chosen]] < wanted]
    chosen = chosen[np.argsort(kinds[chosen], kind="stable")]
    side = np.zeros(len(facts), np.int8)
    side[leaders[chosen[0::2]]], side[leaders[chosen[1::2]]] = 2, 1
    side = side[bundle_of]
    split = replace(graph, train=facts[side == 0], valid=facts[side == 1], test=facts[side == 2])

    held, notes = len(split.valid) + len(split.test), []
    reason = "it takes the rest to keep every entity and relation in training, and connected"
    if not wanted:
        notes.append(f"There are no metrics: {eligible} facts are too few to hold any out.")
    elif not held:
        notes.append(
            "There are no metrics: the graph is a tree or close to one, so no fact can be held out "
            "without cutting an entity or a relation off from training."
        )
    elif held < wanted:
        notes.append(f"The hold-out has {count(held, 'fact')}, not {wanted:,}: {reason}.")
    if held and sizes.max() > 1:
        notes.append(
            "Some relations mirror or repeat each other: such facts are held out together."
        )
    return split, notes


def leakage(graph: Graph) -> dict[str, dict[str, float]]:
    """For each held-out split, the share of its facts that training repeats or mirrors."""
    shares: dict[str, dict[str, float]] = {}
    if not graph.is_split:
        return shares
    mirrors = implied(graph.train, find_rules(graph.train, len(graph.relations)))
    for name in ("valid", "test"):
        if len(facts := graph.split(name)):
            repeated = graph.holds(facts, graph.train)
            mirrored = graph.holds(facts, mirrors) & ~repeated
            shares[name] = {"repeated": float(repeated.mean()), "mirrored": float(mirrored.mean())}
    return shares


def _components(a: NDArray[np.integer], b: NDArray[np.integer], size: int) -> NDArray[np.int32]:
    links = link_matrix(a, b, size)
    return np.asarray(connected_components(links, directed=False)[1], np.int32)


def bundles(facts: Triples, relations: int, target: int | None) -> NDArray[np.int32]:
    """For each fact, the one that leads it and its mirrors: one of the target relation, if any."""
    places, pairs = shared = shared_pairs(facts)
    rules = np.array([rule[:2] for rule in find_rules(facts, relations, shared)], int).reshape(
        -1, 2
    )
    kinds = facts[places, 1]
    mirrored = np.isin(kinds, rules)
    places, pairs, kinds = places[mirrored], pairs[mirrored], kinds[mirrored]
    keys = pairs * relations + _components(rules[:, 0], rules[:, 1], relations)[kinds]
    order = np.lexsort((places, np.where(kinds == target, -1, kinds), keys))
    starts = run_starts(keys[order])
    bundle_of = np.arange(len(facts), dtype=np.int32)
    bundle_of[places[order]] = places[order][starts][np.cumsum(starts) - 1]
    return bundle_of


def _spanning_forest(a: NDArray[np.int32], b: NDArray[np.int32], size: int) -> NDArray[np.bool_]:
    """The earliest links that connect all that the links connect, by Borůvka's rounds."""
    chosen, places = np.zeros(len(a), bool), np.arange(len(a), dtype=np.int32)
    while (crossing := a != b).any():
        a, b, places = a[crossing], b[crossing], places[crossing]
        earliest = np.full(size, len(a), np.int32)
        for ends in (a, b):
            np.minimum.at(earliest, ends, np.arange(len(a), dtype=np.int32))
        earliest = earliest[earliest < len(a)]
        chosen[places[earliest]] = True
        merged = _components(a[earliest], b[earliest], size)
        a, b, size = merged[a], merged[b], int(merged.max()) + 1
    return chosen


def _one_per_relation(
    facts: Triples,
    relations: int,
    leaders: NDArray[np.int32],
    bundle_of: NDArray[np.int32],
    needed: NDArray[np.bool_],
) -> NDArray[np.int32]:
    """The earliest bundle of each relation that has none among those needed already."""
    position = np.empty(len(facts), np.int32)
    position[leaders] = np.where(needed, -1, np.arange(len(leaders), dtype=np.int32))
    earliest = np.full(relations, len(leaders), np.int32)
    np.minimum.at(earliest, facts[:, 1], position[bundle_of])
    return earliest[(earliest >= 0) & (earliest < len(leaders))]


def _in_proportion(
    kinds: NDArray[np.int32], totals: Integers, most: int, random: np.random.Generator
) -> Integers:
    """Up to `most` places, in an order that takes from each relation in step with its total."""
    order = np.argsort(kinds.astype(np.min_scalar_type(len(totals))), kind="stable")
    counts = np.bincount(kinds, minlength=len(totals))
    taken = np.minimum(counts, most)
    kind = np.repeat(np.arange(len(totals)), taken)
    turn = np.arange(len(kind)) - (np.cumsum(taken) - taken)[kind]
    first = np.argsort((turn + random.random(len(totals))[kind]) / totals[kind])[:most]
    places: Integers = order[(np.cumsum(counts) - counts)[kind[first]] + turn[first]]
    return places
