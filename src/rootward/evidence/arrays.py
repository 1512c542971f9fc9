"""The arrays that sources of evidence work on.

Shapes: Q queries, K candidates for each, F features. A query is a row (anchor, directed relation).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Queries = NDArray[np.int32]  # (Q, 2)
Candidates = NDArray[np.int32]  # (Q, K) entities, distinct within a row; NONE is an empty place
Features = NDArray[np.float32]  # (Q, K, F)
Arrays = dict[str, NDArray[Any]]  # what is saved in the model folder

NONE = -1


def places_in_runs(ordered: Array) -> Array:
    """For each value of a sorted array, how many equal ones come before it."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
