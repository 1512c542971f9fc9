"""`Kernels` for the CPU. Training is generated LLVM code, and counting ranks is in Numba."""

from rootward.kernels.cpu.filtering import count_rivals, keep_best
from rootward.kernels.cpu.losses import loss
from rootward.kernels.cpu.masking import mask_known
from rootward.kernels.cpu.rows import adam, distinct
from rootward.kernels.cpu.scoring import scorer

TILE_SCORES = 1 << 20  # a tile of this many scores stays in the cache
FIXED_SHAPES = False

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
