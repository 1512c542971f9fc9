"""Seeded hold-outs and folds that leave the training graph whole, and give no answer away.

Both keep the same rules:

- A fact and its mirrors stay on one side.
- A fact that a chain of others implies is never held out: the split is of the transitive reduction.
- Such a fact leaves training too if every chain for it needs a held-out fact.
- Training keeps every entity and relation, and whatever was connected stays connected.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from rootward.graph.entailment import Entailment, stated_mirrors
from rootward.graph.facts import Integers, Triples, run_starts, spread
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import link_matrix
from rootward.graph.mirrors import above_chance, shared_pairs
from rootward.progress import count

Mask = NDArray[np.bool_]

# By default `valid` and `test` each get a twentieth of the facts, up to the higher of these sizes.
# A small graph gives up to a tenth to reach the lower.
_ENOUGH, _PLENTY = 100, 10_000


class Fold(NamedTuple):
    """Two masks over the facts. A fact in neither is implied only through held-out ones."""

    evidence: Mask
    held_out: Mask


def folds(
    graph: Graph, facts: Triples, number: int, seed: int, connected: bool = True
) -> Iterator[Fold]:
    """Splits distinct facts of the graph into `number` folds, each made when it is asked for.

    No fact is held out twice. With `connected`, a fact that its fold needs for keeping the evidence
    connected is never held out; so a tree has none to give. Without, only implied facts never are.
    """
    groups, random = _Groups(graph, facts), np.random.default_rng(seed)
    leaders = groups.shuffled_leaders(random)
    fold_of = np.full(len(facts), -1, np.int32)
    free = leaders[groups.can_leave[leaders]]
    fold_of[free] = np.arange(len(free)) % number
    for fold in range(number):
        chosen = fold_of == fold
        if connected:
            ordered = np.concatenate((leaders[~chosen[leaders]], leaders[chosen[leaders]]))
            chosen[ordered[groups.needed(ordered, ~chosen[ordered])]] = False
        held_out = chosen[groups.leader_of]
        yield Fold(~held_out & ~groups.unsupported(held_out), held_out)


def hold_out(
    graph: Graph,
    seed: int,
    targets: int | Sequence[int] | None = None,
    keep: Mask | None = None,
    size: float | None = None,
) -> tuple[Graph, list[str]]:
    """The graph in three splits, and notes on what limited them.

    `targets` are the relations to hold out; by default, all. `keep` marks facts that must stay in
    training. `size` is that of `valid` and of `test`: a share if below 1, or a number of facts.
    Facts that are implied only through held-out ones move from `train` to `added`.
    """
    facts, random = graph.train, np.random.default_rng(seed)
    is_target = np.ones(len(graph.relations), bool)
    if targets is not None:
        is_target = np.isin(np.arange(len(is_target)), targets)
    groups = _Groups(graph, facts, is_target, keep)
    sizes = np.bincount(groups.leader_of, minlength=len(facts)).astype(np.int32)

    # `needed` keeps the earliest groups in training, so those that must stay come first.
    leaders, can_leave = groups.shuffled_leaders(random), groups.can_leave
    leaders = np.concatenate((leaders[~can_leave[leaders]], leaders[can_leave[leaders]]))
    free = np.flatnonzero(~groups.needed(leaders, ~can_leave[leaders]))[::-1]

    kinds = facts[leaders, 1]
    eligible = int(sizes[leaders[is_target[kinds]]].sum())
    wanted = 2 * _split_size(eligible, size)
    chosen = free[_in_proportion(kinds[free], np.bincount(kinds), wanted, random)]
    chosen = chosen[np.cumsum(sizes[leaders[chosen]]) - sizes[leaders[chosen]] < wanted]
    chosen = chosen[np.argsort(kinds[chosen], kind="stable")]
    side = np.zeros(len(facts), np.int8)  # 0 is train, 1 valid, 2 test and 3 dropped
    side[leaders[chosen[0::2]]], side[leaders[chosen[1::2]]] = 2, 1
    side = side[groups.leader_of]
    side[groups.unsupported(side > 0)] = 3
    train, valid, test, dropped = (facts[side == part] for part in range(4))
    split = replace(
        graph,
        train=train,
        valid=valid,
        test=test,
        added=np.concatenate((graph.added, dropped)),
        own_hold_out=bool(len(valid) + len(test)),
    )

    held, implied = len(valid) + len(test), int(groups.redundant.sum())
    notes = _notes_on_size(eligible, wanted, held, implied)
    if sizes[leaders[chosen]].max(initial=0) > 1:
        notes.append(
            "Some relations mirror or repeat each other: such facts are held out together."
        )
    if held and implied:
        note = f"No fact that others imply is held out. The graph has {implied:,}"
        if len(dropped):
            note += f"; training goes without {len(dropped):,} that need a held-out fact"
        notes.append(note + ".")
    return split, notes


def _split_size(eligible: int, size: float | None) -> int:
    if size is None:
        return min(max(eligible // 20, min(_ENOUGH, eligible // 10)), _PLENTY)
    return int(size * eligible if size < 1 else min(size, eligible))


def _notes_on_size(eligible: int, wanted: int, held: int, implied: int) -> list[str]:
    if not wanted:
        return [f"There are no metrics: {eligible} facts are too few to hold any out."]
    if not held:
        apart = "apart from the facts that others imply, " if implied else ""
        return [
            f"There are no metrics: {apart}the graph is a tree or close to one, so no fact can be "
            "held out without cutting an entity or a relation off from training."
        ]
    reason = "it takes the rest to keep every entity and relation in training, and connected"
    short = f"The hold-out has {count(held, 'fact')}, not {wanted:,}: {reason}."
    return [short] if held < wanted else []


class _Groups:
    """The facts in groups that are held out together: a fact with its mirrors.

    A group is identified by the index of one of its facts, its leader. `can_leave` says which
    leaders may be held out.
    """

    def __init__(
        self, graph: Graph, facts: Triples, is_target: Mask | None = None, keep: Mask | None = None
    ) -> None:
        self._graph, self._facts = graph, facts
        self.leader_of = group_leaders(graph, facts, is_target)
        self.redundant = Entailment(graph, facts).implied_by_chain(facts)
        # On a cycle, redundant facts may imply each other and have no other support. Those stay.
        self._derived = np.zeros(len(facts), bool)
        if self.redundant.any():
            reduction = Entailment(graph, facts[~self.redundant])
            self._derived[self.redundant] = reduction.implied_by_chain(facts[self.redundant])
        self.can_leave: Mask = facts[:, 0] != facts[:, 2]
        self.can_leave[self.leader_of[self.redundant]] = False
        if is_target is not None:
            self.can_leave &= is_target[facts[:, 1]]
        if keep is not None:
            self.can_leave[self.leader_of[keep]] = False
            self._derived &= ~keep

    def shuffled_leaders(self, random: np.random.Generator) -> NDArray[np.int32]:
        """The leaders of the groups that have a fact which is not derived from others."""
        leads = np.zeros(len(self._facts), bool)
        leads[self.leader_of[~self._derived]] = True
        return random.permutation(np.flatnonzero(leads).astype(np.int32))

    def needed(self, leaders: NDArray[np.int32], staying: Mask) -> Mask:
        """Those `staying`, and the earliest others that keep every relation and connection."""
        facts, graph = self._facts, self._graph
        needed = _spanning_forest(facts[leaders, 0], facts[leaders, 2], len(graph.entities))
        needed |= staying
        position = np.full(len(facts), len(leaders), np.int32)
        position[leaders] = np.where(needed, -1, np.arange(len(leaders), dtype=np.int32))
        earliest = np.full(len(graph.relations), len(leaders), np.int32)
        np.minimum.at(earliest, facts[:, 1], position[self.leader_of])
        needed[earliest[(earliest >= 0) & (earliest < len(leaders))]] = True
        return needed

    def unsupported(self, held_out: Mask) -> Mask:
        """The facts that are implied only through these."""
        lost = self._derived.copy()
        if lost.any():
            remaining = Entailment(self._graph, self._facts[~lost & ~held_out])
            lost[self._derived] = ~remaining.implied_by_chain(self._facts[self._derived])
        return lost


def group_leaders(graph: Graph, facts: Triples, is_target: Mask | None = None) -> NDArray[np.int32]:
    """For each fact, the index of one that stands for it and its mirrors; a target, if any is.

    Two facts are mirrors if they link the same two entities, and their relations are declared to be
    mirrors or overlap well above chance.
    """
    leader_of, relations = np.arange(len(facts), dtype=np.int32), len(graph.relations)
    rules = np.array([rule[:2] for rule in above_chance(graph) + stated_mirrors(graph)], int)
    if not len(rules):
        return leader_of
    places, pairs = shared_pairs(facts)
    kinds = facts[places, 1]
    mirrored = np.isin(kinds, rules)
    places, pairs, kinds = places[mirrored], pairs[mirrored], kinds[mirrored]
    keys = pairs * relations + _components(rules[:, 0], rules[:, 1], relations)[kinds]
    rank = kinds if is_target is None else kinds - relations * is_target[kinds]
    order = np.lexsort((places, rank, keys))
    starts = run_starts(keys[order])
    leader_of[places[order]] = places[order][starts][np.cumsum(starts) - 1]
    return leader_of


def _components(a: NDArray[np.integer], b: NDArray[np.integer], size: int) -> NDArray[np.int32]:
    links = link_matrix(a, b, size)
    return np.asarray(connected_components(links, directed=False)[1], np.int32)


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


def _in_proportion(
    kinds: NDArray[np.int32], totals: Integers, most: int, random: np.random.Generator
) -> Integers:
    """Up to `most` places, in an order that takes from each relation in step with its total."""
    order = np.argsort(kinds.astype(np.min_scalar_type(len(totals))), kind="stable")
    counts = np.bincount(kinds, minlength=len(totals))
    taken = np.minimum(counts, most)
    kind, turn = spread(np.zeros_like(taken), taken)
    first = np.argsort((turn + random.random(len(totals))[kind]) / totals[kind])[:most]
    places: Integers = order[(np.cumsum(counts) - counts)[kind[first]] + turn[first]]
    return places
