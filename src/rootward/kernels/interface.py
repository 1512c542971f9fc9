"""The operations that training and ranking need. `reference`, `cpu` and `cuda` implement them.

Shapes: B queries, R candidates, N candidates for each query.

A *block* is an integer matrix (G, N) of indices into the R candidates. It splits the queries into G
consecutive groups of equal size, and gives every query of group g the candidates in block[g]. Thus
G = 1 shares all candidates, and G = B gives each query its own.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol, get_args

from torch import Tensor

from rootward.errors import SettingsError
from rootward.kernels.comparisons import Candidates, Query
from rootward.progress import Advance

Loss = Literal["self-adversarial", "logistic", "cross-entropy"]

# In training, the scores start with two columns: the query's answer, and its own anchor.
OWN_COLUMNS = 2


def check_loss(kind: Loss) -> None:
    if kind not in (losses := get_args(Loss)):
        raise SettingsError(f"The loss must be one of {', '.join(losses)}, not {kind!r}.")


def loss_parameters(kind: Loss, temperature: float) -> tuple[float, bool, bool]:
    """(α, is cross-entropy, is logistic), for a kernel that weights each negative by exp(α·s)."""
    check_loss(kind)
    alpha = {"cross-entropy": 1.0, "logistic": 0.0, "self-adversarial": temperature}[kind]
    return alpha, kind == "cross-entropy", kind == "logistic"


class Lookup(NamedTuple):
    """table[ids], not yet gathered."""

    table: Tensor
    ids: Tensor


class Formula(NamedTuple):
    """A model's row-wise functions. `query` takes one row from each of several tables.

    `widths` are those tables' widths. The first is the entity table, which holds the anchors and
    the candidates.
    """

    widths: tuple[int, ...]
    query: Callable[[Sequence[Tensor]], Query]
    candidates: Callable[[Tensor], Candidates]
    # The regulariser: a function of the query's rows and its answer's row, added to its loss.
    penalty: Callable[[Sequence[Tensor], Tensor], Tensor] | None = None


# The backward pass. It takes the scores' gradient and the queries' weights (B,), and returns a
# gradient for each lookup. The first has 2B + R rows: anchors, answers and candidates. Only the
# sum over the rows of each id is defined: one of them may hold a part of another's gradient.
Pullback = Callable[[Tensor, Tensor], Sequence[Tensor]]


class Scorer(Protocol):
    @property
    def screen(self) -> "Screen | None":
        """None where the device or one of the formula's comparisons has no cheap bound."""

    def score(self, lookups: Sequence[Lookup], candidates: Tensor, block: Tensor) -> Tensor:
        """Scores (B, N). `candidates` are ids in the first lookup's table."""

    def differentiate(
        self, lookups: Sequence[Lookup], answers: Tensor, candidates: Tensor, block: Tensor
    ) -> tuple[Tensor, Pullback]:
        """Scores (B, OWN_COLUMNS + N), and a pullback to call once.

        The caller may overwrite the scores and the gradients. The next call reuses their memory.
        """


class Known(NamedTuple):
    """Query i's known answers are answers[start[i]:stop[i]], in rising order."""

    answers: Tensor
    start: Tensor
    stop: Tensor

    def take(self, queries: Tensor | slice) -> "Known":
        return Known(self.answers, self.start[queries], self.stop[queries])


class Screen(Protocol):
    """Compares many queries with many candidates, and scores only what bounds leave undecided.

    Each method also returns a mask of the queries that it has *settled*. Their results are exactly
    those of `Scorer.score` with the function of the same name in `Kernels`. The others' are
    meaningless, and must be found in that way. Queries that are sorted by relation are faster.
    """

    def count_rivals(
        self,
        lookups: Sequence[Lookup],
        candidates: Tensor,
        targets: Tensor,
        known: Known,
        advance: Advance,
    ) -> tuple[Tensor, Tensor]:
        """There is a query for each target. Equal neighbours share most of their work."""

    def keep_best(
        self,
        lookups: Sequence[Lookup],
        candidates: Tensor,
        best: Tensor,
        places: Tensor,
        known: Known,
        advance: Advance,
    ) -> Tensor: ...


class AdamStep(NamedTuple):
    rates: Tensor  # a factor of the learning rate, for each column
    # (2,): the bias-corrected learning rate and epsilon. A tensor, so that a CUDA graph reads it.
    corrected: Tensor
    beta1: float
    beta2: float
    gain: float  # square = beta2 · square + gain · gradient². Adagrad has both at 1, and beta1 0.


class Kernels(Protocol):
    TILE_SCORES: int  # how many scores to ask for at a time
    # Whether a step fits a CUDA graph: fixed shapes, and no waiting for the host.
    FIXED_SHAPES: bool

    def scorer(self, formula: Formula) -> Scorer: ...

    def distinct(self, ids: Tensor, scratch: Tensor) -> tuple[Tensor, Tensor]:
        """(u, slots) with u[slots] = ids. `scratch` is workspace, one integer per possible id.

        u holds no other ids, and is no longer than `ids` or `scratch`.
        """

    def mask_known(self, scores: Tensor, block: Tensor, known: Known) -> None:
        """Set to −∞ the known answers in a block of entity ids, whose scores are the last N."""

    def loss(
        self, kind: Loss, scores: Tensor, weights: Tensor, temperature: float
    ) -> tuple[Tensor, Tensor]:
        """Σ weight · loss, and its gradient, which may overwrite the scores.

        Column 0 is the positive, and −∞ is a masked negative.
        """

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

        `best` and `places` are (B, k), highest first, and start as −∞. Known answers are
        skipped. Of equal scores the earlier column comes first.
        """

    def adam(
        self, rows: Lookup, moments: Tensor, gradient: Tensor, step: AdamStep, scratch: Tensor
    ) -> None:
        """Update rows of a table (n, width) and of its moments (n, 2, width), in place.

        The gradients of a repeated id are summed first. `gradient` may be overwritten.
        """
