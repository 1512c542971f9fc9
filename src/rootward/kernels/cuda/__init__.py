"""`Kernels` for CUDA cards, in Triton. In a training step, none of them waits for the host."""

from rootward.kernels.cuda.filtering import count_rivals, keep_best, mask_known
from rootward.kernels.cuda.losses import loss
from rootward.kernels.cuda.rows import adam, distinct
from rootward.kernels.cuda.scoring import scorer

TILE_SCORES = 1 << 25  # a launch takes as long as millions of pairs
FIXED_SHAPES = True

__all__ = [
    "FIXED_SHAPES",
    "TILE_SCORES",
    "adam",
    "count_rivals",
    "distinct",
    "keep_best",
    "loss",
    "mask_known",
    "scorer",
]
