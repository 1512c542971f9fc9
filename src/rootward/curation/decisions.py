"""A curator's decisions, read from tables and matched with a graph.

The graph may be a later release than the one that the decisions were made on.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rootward.curation import journal
from rootward.curation.sheet import NEEDED, Sheet, read_sheet
from rootward.errors import InputError, StorageError
from rootward.graph.facts import Fact, Triples
from rootward.graph.graph import Graph
from rootward.graph.readers import Source
from rootward.graph.roles import roles_of
from rootward.graph.text import TEXT, nfc
from rootward.graph.vocabulary import AMBIGUOUS, UNKNOWN, Vocabulary
from rootward.progress import count

if TYPE_CHECKING:
    import pandas as pd

Sources: TypeAlias = "Source | Sequence[Source]"


class Term(NamedTuple):
    """A term that was placed. Without an id of its own, it has its name as id."""

    id: str
    name: str
    definition: str = ""
    synonyms: tuple[str, ...] = ()


class Decision(NamedTuple):
    fact: Fact
    is_true: bool
    known: bool | None  # whether the graph had the fact when it was listed
    term: Term | None  # the head or the tail, in a row of `place`
    sheet: Sheet
    row: int
    # The fact in the graph's numbers, negative for what it lacks, as from `Vocabulary.lookup`.
    numbers: tuple[int, int, int] = (UNKNOWN, UNKNOWN, UNKNOWN)

    @property
    def place(self) -> str:
        return self.sheet.place(self.row)


def read_decisions(graph: Graph, sources: "Sources | None") -> "Decisions":
    """From one table or a list of them. A table is a file, a DataFrame or a list of dicts."""
    listed: Any = [] if sources is None else sources
    if not isinstance(listed, list | tuple) or any(isinstance(item, Mapping) for item in listed):
        listed = [listed]
    return Decisions(graph, [current_sheet(source) for source in listed])


def current_sheet(source: Source) -> Sheet:
    """The table, with the decisions in its journal that it has not seen."""
    sheet = read_sheet(source)
    if isinstance(source, str | PathLike):
        journal.replay(sheet, journal.read_entries(journal.journal_of(Path(source))))
    return sheet


def refuse_to_lose_decisions(path: Path) -> None:
    """For a file that is about to be replaced."""
    if path.is_file():
        try:
            decided = sum(map(bool, read_sheet(path).column("decision")))
        except InputError:  # another kind of file, or decisions in another encoding
            with path.open("rb") as file:
                first_line = file.readline(4096).replace(b"\0", b"")
            decided = all(name.encode() in first_line for name in NEEDED)
        if decided:
            raise StorageError(f"{path} holds decisions, which would be lost. Choose another name.")


class Decisions:
    """Decisions by fact. A fact and its mirror, as `broader` and `narrower`, are decided as one."""

    def __init__(self, graph: Graph, sheets: Sequence[Sheet]) -> None:
        self.graph = graph
        self._rows = _match(graph, [row for sheet in sheets for row in _decided_rows(sheet)])
        self._by_fact: dict[Fact, list[Decision]] = {}
        for decision in self:
            same = self._by_fact.setdefault(self._key(decision.fact), [])
            same.append(decision)
            if (first := same[0]).is_true != decision.is_true:
                raise InputError(
                    f"{first.place} and {decision.place} disagree on whether "
                    f"{self.describe(decision.fact)} is true. Correct or empty one of them."
                )

    def __iter__(self) -> Iterator[Decision]:
        return iter(self._rows)

    def rows_about(self, fact: Fact) -> list[Decision]:
        """The rows that decide this fact or its mirror."""
        return self._by_fact.get(self._key(fact), [])

    def truth_of(self, fact: Fact) -> bool | None:
        return rows[0].is_true if (rows := self.rows_about(fact)) else None

    def mirror_of(self, fact: Fact) -> Fact | None:
        """The same fact from its other end, where its relation is symmetric or has an inverse."""
        inverse = self._inverses.get(fact[1])
        return None if inverse is None else (fact[2], inverse, fact[0])

    def triples(self, *, true: bool) -> Triples:
        """The true or the false facts among the graph's ids, with their mirrors."""
        rows = [row.numbers for row in self if row.is_true == true]
        facts = np.array([row for row in rows if min(row) >= 0], np.int32).reshape(-1, 3)
        if not len(facts):
            return facts
        ids = self.graph.relations.ids
        inverses = np.array([ids.index(self._inverses.get(id_, id_)) for id_ in ids], np.int32)
        mirrors = np.column_stack((facts[:, 2], inverses[facts[:, 1]], facts[:, 0]))
        has_mirror = np.array([id_ in self._inverses for id_ in ids])[facts[:, 1]]
        return np.unique(np.concatenate((facts, mirrors[has_mirror])), axis=0)

    def undecided(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """The rows of a table of facts that have no decision."""
        facts = zip(table["head"], table["relation"], table["tail"], strict=True)
        return table.loc[[not self.rows_about(fact) for fact in facts]].reset_index(drop=True)

    @cached_property
    def new_terms(self) -> dict[str, Term]:
        """The placed terms that the graph lacks, by id."""
        return {
            row.term.id: row.term
            for row in self
            if row.term and row.numbers[0 if row.fact[0] == row.term.id else 2] == UNKNOWN
        }

    def id_of_new_term(self, name: str) -> str:
        """The id that a new term of this name has been given, or else the name."""
        name = nfc(name)
        return next((term.id for term in self.new_terms.values() if term.name == name), name)

    @cached_property
    def unmatched(self) -> list[tuple[Decision, str]]:
        """The decisions that do not apply, each with the id that the graph lacks."""
        found = []
        for decision in self:
            pairs = zip(decision.fact, decision.numbers, strict=True)
            if lacking := [id_ for id_, n in pairs if n < 0 and id_ not in self.new_terms]:
                found.append((decision, lacking[0]))
        return found

    def notes(self) -> list[str]:
        if not self.unmatched:
            return []
        decision, id_ = self.unmatched[0]
        return [
            f"Left out {count(len(self.unmatched), 'decision')} about obsolete or unknown ids, "
            f"such as {id_} in {decision.place}."
        ]

    def describe(self, fact: Fact) -> str:
        """The fact by its names, in quotes."""
        vocabularies = self.graph.entities, self.graph.relations, self.graph.entities
        pairs = zip(vocabularies, fact, strict=True)
        return '"' + " ".join(vocabulary.label_of(id_) for vocabulary, id_ in pairs) + '"'

    def _key(self, fact: Fact) -> Fact:
        return min(fact, self.mirror_of(fact) or fact)

    @cached_property
    def _inverses(self) -> dict[str, str]:
        """Each relation's inverse, or itself if it is symmetric.

        A relation between classes has none: "every A has some B" says nothing about every B.
        """
        roles = dict(zip(self.graph.relations.ids.to_pylist(), roles_of(self.graph), strict=True))
        inverses = {id_: id_ if role.symmetric else role.inverse for id_, role in roles.items()}
        return {
            id_: other
            for id_, other in inverses.items()
            if other in roles and other and not (roles[id_].inherited or roles[other].inherited)
        }


def _decided_rows(sheet: Sheet) -> Iterator[Decision]:
    truths, known, facts = sheet.truths("decision"), sheet.truths("known"), sheet.facts()
    placed = list(_placed_terms(sheet, facts))
    for row, is_true in enumerate(truths):
        if is_true is not None:
            if not all(facts[row]):
                raise InputError(f"{sheet.place(row)}: a head, relation or tail is missing.")
            fact, term = placed[row]
            yield Decision(fact, is_true, known[row], term, sheet, row)


def _placed_terms(sheet: Sheet, facts: list[Fact]) -> Iterator[tuple[Fact, Term | None]]:
    """For each row, its fact and the term that `place` wrote beside it.

    A curator may give a term its id afterwards, in any of its rows: in `term`, or in the fact.
    """
    given, names, definitions, synonyms = map(
        sheet.column, ("term", "name", "definition", "synonyms")
    )
    ends, ids = [], []
    for fact, term, name in zip(facts, given, names, strict=True):
        is_tail = fact[2] in (term, name) and fact[0] not in (term, name)
        ends.append(end := 2 if is_tail else 0)
        ids.append(term if fact[end] == name else fact[end])
    stamps, decisions = sheet.column(journal.STAMP), sheet.column("decision")
    id_of = {
        names[row]: id_
        for row, id_ in enumerate(ids)
        if given[row] and id_ != names[row] and (decisions[row] or not stamps[row])  # not withdrawn
    }
    for row, (head, relation, tail) in enumerate(facts):
        if not given[row]:
            yield facts[row], None
            continue
        id_ = id_of.get(ids[row], ids[row]) if ids[row] == names[row] else ids[row]
        others = tuple(filter(None, map(str.strip, synonyms[row].split("|"))))
        fact = (head, relation, id_) if ends[row] else (id_, relation, tail)
        yield fact, Term(id_, names[row], definitions[row], others)


def _match(graph: Graph, rows: list[Decision]) -> list[Decision]:
    """The rows with their numbers, and with the graph's own ids where it has the terms."""
    placed = {row.term.id for row in rows if row.term}
    ends = {text for row in rows for text in row.fact[::2]}
    # A new term may be another's synonym, and is still a term of its own.
    entities = _lookup(replace(graph.entities, synonyms=None), placed) if placed else {}
    entities |= _lookup(graph.entities, ends - placed)
    relations = _lookup(graph.relations, {row.fact[1] for row in rows})
    matched = []
    for row in rows:
        found = entities[row.fact[0]], relations[row.fact[1]], entities[row.fact[2]]
        fact: Any = tuple(id_ for id_, _ in found)
        numbers: Any = tuple(number for _, number in found)
        if AMBIGUOUS in numbers:
            raise InputError(
                f"{row.place}: several ids have the name {fact[numbers.index(AMBIGUOUS)]!r}. "
                "Write the id."
            )
        term = row.term and row.term._replace(id=entities[row.term.id][0])
        matched.append(row._replace(fact=fact, term=term, numbers=numbers))
    return matched


def _lookup(vocabulary: Vocabulary, wanted: Iterable[str]) -> dict[str, tuple[str, int]]:
    """For each text, its id and number in the vocabulary; or itself and a negative number."""
    if not (texts := list(wanted)):
        return {}
    numbers = vocabulary.lookup(texts)
    # A spreadsheet takes an id such as 00001740 for a number, and saves it as 1740.
    if lost := [i for i, text in enumerate(texts) if numbers[i] == UNKNOWN and text.isdecimal()]:
        stripped = pc.replace_substring_regex(vocabulary.id_column, r"^0+(\d+)$", r"\1")
        numbers[lost] = Vocabulary("entity", stripped).lookup(pa.array(texts, TEXT).take(lost))
    ids = vocabulary.ids_of(np.maximum(numbers, 0))
    return {
        text: (id_ if number >= 0 else text, number)
        for text, id_, number in zip(texts, ids, numbers.tolist(), strict=True)
    }
