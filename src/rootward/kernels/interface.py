"""What training and ranking ask of a device. `reference`, `cpu` and `cuda` each provide it.

Shapes: B queries, R candidates, N candidates for each query.

A *block* is an integer matrix (G, N) of places among the R candidates. It splits the queries into G
consecutive groups of equal size, and gives every query of group g the candidates in block[g]. Thus
G = 1 shares all candidates, and G = B gives each query its own.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from torch import Tensor

from rootward.kernels.comparisons import Candidates, Query

Loss = Literal["self-adversarial", "logistic", "cross-entropy"]

# In training, the scores start with two columns: the query's answer, and its own anchor.
OWN_COLUMNS = 2


class Lookup(NamedTuple):
    """table[ids], not yet gathered."""

    table: Tensor
    ids: Tensor


class Formula(NamedTuple):
    """Functions that treat each row alone. A query is made from rows of several tables.

    The first of these is the anchor's row of the entity table, which also holds the candidates.
    """

    widths: tuple[int, ...]
    query: Callable[[Sequence[Tensor]], Query]
    candidates: Callable[[Tensor], Candidates]
    # Of the query's rows and its answer's: what is added to the query's loss.
    penalty: Callable[[Sequence[Tensor], Tensor], Tensor] | None = None


# From the scores' gradient and the queries' weights (B,), to a gradient for each of the query's
# lookups. The first has 2B + R rows: the anchors, the answers and the candidates.
Pullback = Callable[[Tensor, Tensor], Sequence[Tensor]]


class Scorer(Protocol):
    def score(self, lookups: Sequence[Lookup], candidates: Tensor, block: Tensor) -> Tensor:
        """Scores (B, N). `candidates` are ids in the first lookup's table."""

    def differentiate(
        self, lookups: Sequence[Lookup], answers: Tensor, candidates: Tensor, block: Tensor
    ) -> tuple[Tensor, Pullback]:
        """Scores (B, OWN_COLUMNS + N), and a pullback to call once.

        The caller may change what these give. It lasts until the next call.
        """


class Known(NamedTuple):
    """Query i's known answers are answers[start[i]:stop[i]], in rising order."""

    answers: Tensor
    start: Tensor
    stop: Tensor


class AdamStep(NamedTuple):
    rates: Tensor  # for each column, times the rate
    # (2,): the rate and epsilon, with their bias correction. A replayed step reads them afresh.
    corrected: Tensor
    beta1: float
    beta2: float
    gain: float  # square = beta2 · square + gain · gradient². Adagrad has both at 1, and beta1 0.


class Kernels(Protocol):
    TILE_SCORES: int  # how many scores to ask for at a time
    FIXED_SHAPES: bool  # whether a step launches the same work whatever its ids, and never waits

    def scorer(self, formula: Formula) -> Scorer: ...

    def distinct(self, ids: Tensor, scratch: Tensor) -> tuple[Tensor, Tensor]:
        """(u, slots) with u[slots] = ids. `scratch` has an integer for each id that there is.

        u holds no other ids, and is no longer than `ids` or `scratch`.
        """

    def mask_known(self, scores: Tensor, block: Tensor, known: Known) -> None:
        """Set to −∞ the known answers in a block of entity ids, whose scores are the last N."""

    def loss(
        self, kind: Loss, scores: Tensor, weights: Tensor, temperature: float
    ) -> tuple[Tensor, Tensor]:
        """Σ weight · loss, and its gradient. Column 0 is the positive; −∞ is a masked negative."""

    def count_rivals(
        self, scores: Tensor, first_id: int, rows: Tensor, targets: Tensor, known: Known
    ) -> Tensor:
        """For each target, the unknown candidates in scores[row] above it, plus half of its ties.

        The columns are the entities from `first_id` on. NaN on either side counts as above.
        """

    def keep_best(
        self, scores: Tensor, first: int, best: Tensor, places: Tensor, known: Known
    ) -> None:
        """Merge a tile, whose columns count from `first`, into each row's best scores so far.

        `best` and `places` are (B, k), highest first, and start as −∞. Known answers are passed
        over. Of equal scores the earlier column comes first.
        """

    def adam(
        self, rows: Lookup, moments: Tensor, gradient: Tensor, step: AdamStep, scratch: Tensor
    ) -> None:
        """Update rows of a table (n, width) and of its moments (n, 2, width), in place.

        The gradients of a repeated id are summed first. `gradient` may be overwritten.
        """
