"""The checks that every model must pass, built-in or not. Each raises ModelError if it fails."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rootward.errors import ModelError, TrainingError
from rootward.graph.directed import directed_count
from rootward.kernels import reference
from rootward.models.base import Model
from rootward.models.embedding import Embedding
from rootward.training.fitting import fit_embedding
from rootward.training.self_check import small_tree


class BatchShape(NamedTuple):
    queries: int
    groups: int
    candidates: int  # of each group


# They fill no tile of the kernels, and ids repeat in them.
RAGGED_BATCHES = (BatchShape(1, 1, 1), BatchShape(21, 3, 5), BatchShape(13, 13, 37))


def random_embedding(
    model: Model, entities: int = 23, relations: int = 3, seed: int = 0, scale: float = 0.4
) -> Embedding:
    """Initial weights plus noise of about `scale`. Fresh ones are too small to show a mistake."""
    generator = torch.Generator().manual_seed(seed)
    embedding = Embedding.initial(model, entities, relations, generator)
    deviation = min(1, (6 / model.dim) ** 0.5)
    for table in embedding.tables.values():
        table += torch.randn(table.shape, generator=generator) * scale * deviation
    return embedding


def on_reference(embedding: Embedding, dtype: torch.dtype = torch.float64) -> Embedding:
    """A copy on the CPU that is scored by the PyTorch definitions."""
    tables = {kind: table.to("cpu", dtype, copy=True) for kind, table in embedding.tables.items()}
    copy = Embedding(embedding.model, tables)
    copy.kernels = reference
    return copy


def _exact(embedding: Embedding) -> Embedding:
    """An untraced formula may hold float32 constants, which PyTorch cannot mix with float64."""
    return on_reference(embedding, torch.float32 if embedding.obstacle else torch.float64)


def all_scores(embedding: Embedding, queries: object) -> Tensor:
    tiles = embedding.score_all(np.asarray(queries), embedding.ids(np.arange(embedding.entities)))
    return torch.cat([tile for _, tile in tiles], dim=1).cpu()


def scores_and_gradients(embedding: Embedding, shape: BatchShape) -> list[Tensor]:
    """A seeded batch's scores, and each table's gradient for a random function of them."""
    generator = torch.Generator().manual_seed(0)

    def draw(high: int, *size: int) -> Tensor:
        return torch.randint(high, size, generator=generator).to(embedding.device)

    entities, size = embedding.entities, shape.queries
    anchors, relations = draw(entities, size), draw(2 * embedding.relations, size)
    lookups = embedding.lookups(anchors, relations.sort().values)  # as in training
    answers, candidates = draw(entities, size), draw(entities, 9)
    block = draw(9, shape.groups, shape.candidates)
    scores, pullback = embedding.scorer.differentiate(lookups, answers, candidates, block)
    seeds = (torch.randn(s, generator=generator).to(scores) for s in (scores.shape, (size,)))
    rows = [torch.cat((anchors, answers, candidates)), *(ids for _, ids in lookups[1:])]
    found = [scores.clone()]
    for kind, ids, gradient in zip(embedding.columns, rows, pullback(*seeds), strict=False):
        found.append(torch.zeros_like(embedding.tables[kind]).index_add_(0, ids, gradient))
    return [tensor.cpu() for tensor in found]


def _expect(condition: object, embedding: Embedding, failure: str) -> None:
    if not condition:
        raise ModelError(f"{embedding.model.name} with dim {embedding.model.dim}: {failure}")


def _close(found: Tensor, expected: Tensor, relative: float, absolute: float) -> bool:
    return torch.allclose(found.double(), expected.double(), relative, absolute)


def check_scores(embedding: Embedding) -> None:
    """The kernels give PyTorch's scores: for all entities, for one fact, and for groups."""
    entities, directed = embedding.entities, directed_count(embedding.relations)
    queries = np.array([(e, r) for e in range(entities) for r in range(directed)])
    everything, expected = all_scores(embedding, queries), all_scores(_exact(embedding), queries)
    _expect(
        expected.isfinite().all(),
        embedding,
        "some scores are not finite on random weights. A learned number may be negative, so "
        "take a root or a logarithm only after softplus or abs.",
    )
    tolerance = 1e-4 * max(1, float(expected.abs().median()))
    _expect(
        _close(everything, expected, 1e-4, tolerance),
        embedding,
        "its scores in the float32 kernels differ from PyTorch's by up to "
        f"{(everything - expected).abs().max():.2g}. Look for an overflow or a cancellation.",
    )

    random = np.random.default_rng(0)
    answers = random.integers(entities, size=len(queries))
    alone = embedding.score(np.column_stack((queries, answers))).cpu()
    block = random.integers(entities, size=(directed, 7))
    lookups = embedding.lookups(*embedding.ids(queries.T))
    grouped = embedding.scorer.score(lookups, *map(embedding.ids, (np.arange(entities), block)))
    for found, columns in (
        (alone[:, None], answers[:, None]),
        (grouped, block.repeat(entities, 0)),
    ):
        # The kernels give equal bits, so that ties are exact. PyTorch does not promise that.
        slack = tolerance if embedding.obstacle else 0
        _expect(
            _close(found.cpu(), everything.gather(1, torch.from_numpy(columns)), 0, slack),
            embedding,
            "a fact's score depends on the other candidates of its batch.",
        )


def check_gradients(embedding: Embedding, shape: BatchShape) -> None:
    """The kernels' scores and gradients in training are those of autograd."""
    found, exact = (scores_and_gradients(e, shape) for e in (embedding, _exact(embedding)))
    names = "training scores", *(f"gradients per {kind}" for kind in embedding.columns)
    for name, ours, expected in zip(names, found, exact, strict=True):
        _expect(
            _close(ours, expected, 1e-3, 2e-4 * float(expected.abs().max()) + 1e-6),
            embedding,
            f"its {name} differ from autograd's by up to {(ours - expected).abs().max():.2g}.",
        )


def check_every_parameter_is_used(embedding: Embedding) -> None:
    _, *gradients = scores_and_gradients(embedding, BatchShape(40, 2, 11))
    for columns, gradient in zip(embedding.columns.values(), gradients, strict=True):
        for name, span in columns.items():
            _expect(gradient[:, span].any(), embedding, f"no gradient reaches {name!r}.")


def _coincide(embedding: Embedding) -> None:
    embedding.tables["entity"][1:] = embedding.tables["entity"][0]
    for kind in embedding.tables.keys() - {"entity"}:
        embedding.tables[kind].zero_()


_EDGES: dict[str, Callable[[Embedding], object]] = {
    "all weights are 0": lambda e: [table.zero_() for table in e.tables.values()],
    "all entities coincide and the relations are 0": _coincide,
    "the entities are far from the origin": lambda e: e.tables["entity"].mul_(25),
}


def check_finite(embedding: Embedding, where: str) -> None:
    for copy in (embedding, on_reference(embedding, torch.float32)):
        _expect(
            all(t.isfinite().all() for t in scores_and_gradients(copy, BatchShape(40, 2, 11))),
            embedding,
            f"a score or a gradient is not finite where {where}. Add a small number to a divisor "
            "and under a root, as `length` does, and clamp what goes into exp.",
        )


def check_edges(model: Model, device: torch.device) -> None:
    """Scores and gradients are finite at the points where formulas usually divide by 0."""
    for where, move in _EDGES.items():
        move(embedding := random_embedding(model))
        check_finite(embedding.to(device), where)


def check_nan_shows(model: Model, device: torch.device) -> None:
    """An entity that has diverged must not get an ordinary score, or spoil the others."""
    embedding = random_embedding(model).to(device)
    embedding.tables["entity"][3] = torch.nan
    as_anchor, of_other = all_scores(embedding, [(3, 0), (4, 1)]).isnan()
    _expect(
        as_anchor.all() and of_other.nonzero().tolist() == [[3]],
        embedding,
        "an entity whose weights are NaN must make its own scores NaN, and no others.",
    )


def check_learning(model: Model) -> None:
    try:
        embedding, history = fit_embedding(model, small_tree(), epochs=60)
    except TrainingError as error:
        raise ModelError(f"{model.name} diverges on a small tree. {error}") from None
    first, last = history.losses[0], min(history.losses[-5:])
    _expect(last < first, embedding, f"on a small tree its loss went from {first:g} to {last:g}.")
