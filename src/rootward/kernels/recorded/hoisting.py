"""Splits off the part of a formula that reads no entity, such as the sines of a relation's angles.

That part can then be computed, and differentiated, once for all the queries of one relation.
"""

from typing import Any, NamedTuple

from rootward.kernels.comparisons import map_leaves
from rootward.kernels.interface import Formula
from rootward.kernels.recorded.symbols import Op, Store, Symbol, in_order, load, substitute


class Hoisted(NamedTuple):
    stores: list[Store]  # make a row of the *hoisted* table from the formula's other lookups
    formula: Formula  # the same scores, from two lookups: the entities' and the hoisted table's


def hoist(formula: Formula, lanes: int) -> Hoisted:
    """Each vector in the hoisted table starts at a multiple of `lanes`."""
    rows: list[Any] = [load(source, width) for source, width in enumerate(formula.widths)]
    answer: Any = load(len(rows), formula.widths[0])
    results = formula.query(rows), formula.penalty(rows, answer) if formula.penalty else None
    leaves: list[Any] = []
    map_leaves(leaves.append, results)
    outputs = [leaf for leaf in leaves if isinstance(leaf, Symbol)]
    symbols = in_order(outputs)

    stores, width, replaced = [], 0, {}
    for x in sorted(_boundary(symbols, outputs, {0, len(rows)}), key=lambda x: -x.width):
        stores.append(Store(x, 0, width, x.width))
        replaced[x] = load(1, x.width, width)
        width += 1 if x.width == 1 else x.width + -x.width % lanes
    for x in symbols:
        if x.op is Op.LOAD and x.detail[0] == len(rows):  # the answers now follow two lookups
            replaced[x] = load(2, x.width, x.detail[1])
    replaced = substitute(symbols, replaced)
    query, penalty = map_leaves(lambda x: replaced[x] if isinstance(x, Symbol) else x, results)
    return Hoisted(
        stores,
        formula._replace(
            widths=(formula.widths[0], max(lanes, width + -width % lanes)),
            query=lambda _: query,
            penalty=(lambda *_: penalty) if formula.penalty else None,
        ),
    )


def _boundary(symbols: list[Symbol], outputs: list[Symbol], entities: set[int]) -> list[Symbol]:
    """The values that read no source in `entities`, but are outputs or used by one that does."""
    sources: dict[Symbol, set[int]] = {}
    for x in symbols:
        own = {x.detail[0]} if x.op is Op.LOAD else set()
        sources[x] = own.union(*(sources[y] for y in x.inputs))
    used = [*outputs, *(y for x in symbols if sources[x] & entities for y in x.inputs)]
    narrow = (x.inputs[0] if x.op is Op.EXPAND else x for x in used)  # a broadcast is repeated
    return list(dict.fromkeys(x for x in narrow if sources[x] and not sources[x] & entities))
