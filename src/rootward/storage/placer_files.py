"""A placer's files in the model folder. They hold arrays alone."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from rootward.evidence.source import Evidence
from rootward.placement.features import feature_names
from rootward.placement.placer import Fitted, Placer
from rootward.reranking.network import Ranker, Scaling
from rootward.storage.reranker_files import (
    arrays_of,
    fields_of,
    read_arrays,
    read_evidence,
    read_features,
    write_arrays,
)
from rootward.trained import Trained


def write_placer(trained: Trained, new_path: Callable[[str, str], Path]) -> None:
    """It shares its text with the ranker, and writes it only where the model has no ranker."""
    assert trained.placer
    evidence, fitted, arrays = trained.placer.evidence, trained.placer.fitted, {}
    if fitted:
        arrays = fitted.scaling._asdict() | fitted.ranker._asdict()
        arrays["calibration"] = fitted.calibration
    features = json.dumps(feature_names(evidence))
    write_arrays(arrays, new_path("placer", "safetensors"), features=features)
    for role in () if trained.reranker else ("words", "encoded"):
        if (part := getattr(evidence, role)) is not None:
            write_arrays(arrays_of(part), new_path(role, "safetensors"))


def read_placer(paths: Mapping[str, Path], trained: Trained) -> Placer:
    """It raises ValueError where the files do not fit the graph."""
    if trained.reranker:
        evidence = trained.reranker.evidence
    else:
        evidence = read_evidence(paths, "", Evidence(), len(trained.graph.entities))
    features = read_features(paths["placer"])
    fitted, fits = None, evidence.words is not None and features == feature_names(evidence)
    if arrays := read_arrays(paths["placer"]):
        scaling, ranker = fields_of(Scaling, arrays), fields_of(Ranker, arrays)
        fitted = Fitted(scaling, ranker, arrays["calibration"])
        # The kernels check no bounds.
        fits &= ranker.has_shapes_for(scaling, len(features))
        fits &= np.shape(fitted.calibration) == (2, 4)
    if not fits:
        raise ValueError("its placer does not fit its evidence")
    return Placer(evidence, fitted, trained.record.placement)
