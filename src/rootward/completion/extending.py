"""Adding entities and facts to a model while its trained vectors stay as they are."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rootward.completion.duplicates import near_duplicates
from rootward.errors import InputError
from rootward.graph.directed import directed_count
from rootward.graph.facts import Integers, Triples, both_directions, distinct_facts, renumber
from rootward.graph.graph import Graph
from rootward.graph.vocabulary import Vocabulary
from rootward.models.embedding import Embedding, table_rows
from rootward.models.retrieval import best_answers
from rootward.progress import Reporter, count
from rootward.trained import Trained, answering_facts
from rootward.training.fitting import FineTuning, fit_embedding
from rootward.training.sampling import WeightedFacts, seeded

_STEPS = 200
_OLD_FACTS_PER_NEW = 4
_PEERS = 5
_MOST_LISTED = 50


class _Ids(NamedTuple):
    """The entities, or the relations, that take part in a fit."""

    frozen: Integers
    untrained: Integers

    @classmethod
    def of(cls, known: Triples, given: Triples, is_trained: NDArray[np.bool_]) -> "_Ids":
        """`known` and `given` are those facts' entity columns, or their relation column."""
        untrained = np.setdiff1d(given, np.flatnonzero(is_trained)).astype(np.int64)
        return cls(np.setdiff1d(known, untrained).astype(np.int64), untrained)

    @property
    def in_order(self) -> Integers:
        return np.concatenate(self)

    @property
    def places(self) -> Integers:
        """Each id's place in that order."""
        ids = self.in_order
        places = np.full(ids.max() + 1, -1)
        places[ids] = np.arange(len(ids))
        return places


def refuse_doubtful_ids(old: Graph, grown: Graph) -> None:
    """Refuse likely mistakes: an obsolete id, a new relation, or a near-duplicate entity."""
    doubts = [
        f"{id_!r} is obsolete" + f", and replaced by {' and '.join(successors)}" * bool(successors)
        for id_, successors in old.entities.obsolete.items()
        if id_ not in grown.entities.obsolete
    ]
    for before, after in ((old.relations, grown.relations), (old.entities, grown.entities)):
        alike = near_duplicates(after, len(before))
        for number in range(len(before), len(after)) if after.kind == "relation" else alike:
            doubt = f"{_described(after, number)} would be a new {after.kind}"
            if number in alike:
                doubt += f", but resembles {_described(after, alike[number])}"
                if after.synonyms is not None and after.synonyms[alike[number]].as_py():
                    doubt += " or a synonym of it"
            doubts.append(doubt)
    if doubts:
        raise InputError(
            "These ids may be mistakes. Correct them, or confirm them with --allow-new (in Python, "
            "allow_new=True).\n  " + _listed(doubts, "\n  ")
        )


def extend(trained: Trained, grown: Graph, given: Triples, reporter: Reporter) -> Trained:
    """Add the `given` facts, and train those of their ids that have no vector of their own.

    `grown` is the model's graph with the new ids after the old ones.
    """
    started, old = time.monotonic(), trained.graph
    sizes, learned = (len(grown.entities), len(grown.relations)), answering_facts(old)
    facts = distinct_facts(given[~grown.holds(given, learned)], *sizes)
    graph = replace(
        grown,
        added=distinct_facts(np.concatenate((old.added, facts)), *sizes),
        negatives=grown.negatives[~grown.holds(grown.negatives, facts)],
    )
    known = answering_facts(graph)
    entities = _Ids.of(known[:, ::2], given[:, ::2], trained.has_own_vector)
    relations = _Ids.of(known[:, 1], given[:, 1], np.bincount(learned[:, 1]) > 0)
    has_grown = len(graph.negatives) > len(old.negatives) or sizes[0] > len(old.entities)
    if not (len(facts) or len(entities.untrained) or has_grown):
        raise InputError(
            "There is no fact or term that the model lacks, so there is nothing to add."
        )
    for before, after in ((old.entities, graph.entities), (old.relations, graph.relations)):
        if new := after.ids_of(range(len(before), len(after))):
            reporter.say(f"{count(len(new), f'new {after.kind}')}: {_listed(new, ', ')}.")

    embedding = _enlarged(trained.embedding, *sizes)
    without_facts = np.flatnonzero(~graph.entity_mask(known))
    _give_stand_in(embedding, trained, without_facts[without_facts >= len(old.entities)])
    if len(entities.untrained) or len(relations.untrained):
        _fit_untrained(embedding, known, entities, relations, reporter)
    note = (
        f"Extended with {count(len(facts), 'fact')}, "
        f"{count(sizes[0] - len(old.entities), 'new entity')} and "
        f"{count(sizes[1] - len(old.relations), 'new relation')}. The metrics are from before that."
    )
    record = trained.record.changed(
        notes=[*trained.record.notes, note],
        identity=None,
        trials=None,
        chosen=None,
    )
    hold_out = trained.evaluation_embedding
    extended = replace(trained, graph=graph, embedding=embedding, hold_out=hold_out, record=record)
    if trained.reranker or trained.placer:
        from rootward.training.evidence import with_updated_evidence

        extended = with_updated_evidence(extended, old, reporter)
    extended.record = record.changed(seconds=time.monotonic() - started)
    return extended


def _described(vocabulary: Vocabulary, number: int) -> str:
    (id_,), (name,) = vocabulary.ids_of([number]), vocabulary.labels_of([number])
    return repr(id_) if id_ == name else f"{id_!r} ({name})"


def _listed(texts: list[str], separator: str) -> str:
    rest = len(texts) - _MOST_LISTED
    return separator.join(texts[:_MOST_LISTED] + [f"and {rest:,} more"] * (rest > 0))


def _enlarged(old: Embedding, entities: int, relations: int) -> Embedding:
    """A copy, with random rows for the new ids."""
    generator = seeded(old.model.settings.seed, 3)
    new = Embedding.initial(old.model, entities, relations, generator).to(old.device)
    for kind, table in old.tables.items():
        new.tables[kind][: len(table)] = table
    return new


def _give_stand_in(embedding: Embedding, trained: Trained, entities: Integers) -> None:
    """New entities that have no facts share the vector of the old ones that have none."""
    table, has_own = trained.embedding.tables["entity"], trained.has_own_vector
    stand_in = table.mean(0) if has_own.all() else table[int(has_own.argmin())]
    embedding.tables["entity"][embedding.ids(entities)] = stand_in


def _fit_untrained(
    embedding: Embedding, facts: Triples, entities: _Ids, relations: _Ids, reporter: Reporter
) -> None:
    """Train those rows in place.

    The fit runs on a renumbered copy, with the frozen rows first. Entities that have no facts are
    not in it, and so are never negatives.
    """
    settings = embedding.model.settings.changed(
        stand_in_share=0, batch_size=512, group_size=None, warmup=0, schedule="linear"
    )
    model = type(embedding.model)(settings)
    rows = {
        kind: embedding.ids(numbers)
        for kind, numbers in table_rows(entities.in_order, relations.in_order).items()
    }
    part = Embedding(model, {kind: table[rows[kind]] for kind, table in embedding.tables.items()})
    frozen = part.resized(len(entities.frozen), len(relations.frozen))
    facts = renumber(facts, entities.places, relations.places)
    is_old = frozen.knows(facts)
    _start_at_peers(part, frozen, facts[~is_old])
    subset = _with_old_sample(facts[~is_old], facts[is_old], settings.seed)
    steps_per_epoch = -(-2 * len(subset.facts) // settings.batch_size)
    with reporter.task("Training the new ids") as advance:
        fit_embedding(
            model,
            facts,
            epochs=max(10, round(_STEPS / steps_per_epoch)),
            start=part,
            fine_tuning=FineTuning(subset, {kind: len(t) for kind, t in frozen.tables.items()}),
            advance=advance,
        )
    for kind, table in part.tables.items():
        embedding.tables[kind][rows[kind]] = table


def _start_at_peers(embedding: Embedding, frozen: Embedding, facts: Triples) -> None:
    """An untrained entity starts at the mean of the trained ones that best answer its facts."""
    directed = both_directions(facts)
    can_ask = (directed[:, :2] < (frozen.entities, directed_count(frozen.relations))).all(1)
    if not len(asked := directed[can_ask & (directed[:, 2] >= frozen.entities)]):
        return
    table, ids = embedding.tables["entity"], embedding.ids
    peers = table[ids(best_answers(frozen, asked, _PEERS, None).entities)].mean(1)
    entities, places = np.unique(asked[:, 2], return_inverse=True)
    sums = table.new_zeros(len(entities), table.shape[1]).index_add_(0, ids(places), peers)
    table[ids(entities)] = sums / ids(np.bincount(places))[:, None]


def _with_old_sample(new: Triples, old: Triples, seed: int) -> WeightedFacts:
    """Old facts teach the new entities which queries they do not answer.

    The sample has the weight of them all, or the new entities would crowd into every prediction.
    """
    size = min(len(old), max(_OLD_FACTS_PER_NEW * len(new), 2000))
    sample = old[np.random.default_rng(seed).choice(len(old), size, replace=False)]
    weights = np.repeat((1, len(old) / size), (len(new), size))
    return WeightedFacts(np.concatenate((new, sample)), weights)
