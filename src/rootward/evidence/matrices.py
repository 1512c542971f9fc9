"""Operations on sparse matrices, and the matrix of each query's number of answers."""

import numpy as np
from scipy import sparse

from rootward.evidence.arrays import NONE, Array, Candidates, places_in_runs
from rootward.graph.directed import directed_count
from rootward.graph.facts import Adjacency
from rootward.graph.graph import Graph


def answer_counts(graph: Graph, links: Adjacency) -> sparse.csr_array:
    """(entities, directed relations): the number of known answers to each query."""
    shape = len(graph.entities), directed_count(len(graph.relations))
    return sparse.csr_array((np.diff(links.offsets), links.relations, links.first_group), shape)


def busiest_anchors(counts: sparse.csr_array, top: int, fewest: int = 1) -> Candidates:
    """(directed relations, top): the entities with the most answers, if they have `fewest`.

    Those of a relation are the most frequent answers of its reverse.
    """
    busiest = np.full((counts.shape[1], top), NONE, np.int32)
    groups = np.flatnonzero(counts.data >= fewest)
    groups = groups[np.lexsort((-counts.data[groups], counts.indices[groups]))]
    relations = counts.indices[groups]
    places = places_in_runs(relations)
    kept = places < top
    entities = np.searchsorted(counts.indptr, groups[kept], "right") - 1
    busiest[relations[kept], places[kept]] = entities
    return busiest


def scaled_rows(matrix: sparse.csr_array, factors: Array) -> sparse.csr_array:
    data = matrix.data * factors.repeat(np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return scaled_rows(matrix, 1 / np.sqrt(np.maximum(matrix.power(2).sum(1), 1e-12)))


def first_columns(matrix: sparse.csr_array) -> Array:
    """The column of each row's first entry, or NONE for an empty row."""
    starts = matrix.indptr
    return np.where(np.diff(starts) > 0, np.append(matrix.indices, NONE)[starts[:-1]], NONE)


def cells(matrix: sparse.csr_array, rows: Array, columns: Array) -> Array:
    """matrix[rows, columns] with broadcasting, and 0 where either index is NONE."""
    rows, columns = np.broadcast_arrays(rows, columns)
    values, is_present = np.zeros(rows.shape), (rows != NONE) & (columns != NONE)
    if is_present.any():
        values[is_present] = matrix[rows[is_present], columns[is_present]]
    return values
