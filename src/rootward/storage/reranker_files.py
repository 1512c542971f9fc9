"""A reranker's files in the model folder. They hold arrays alone."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from safetensors.torch import load_file

from rootward.evidence.arrays import Arrays
from rootward.evidence.rules import Rules
from rootward.evidence.source import Evidence
from rootward.evidence.text import Text
from rootward.evidence.walk import MOST_LINKS
from rootward.reranking.network import Ranker, Scaling
from rootward.reranking.pointwise import Pointwise
from rootward.reranking.reranker import Reranker
from rootward.reranking.retriever import feature_names, source_classes

_FOR_EVALUATION = "hold_out_"  # a role with this prefix exists only where it differs


def write_reranker(reranker: Reranker, new_path: Callable[[str, str], Path]) -> None:
    """`new_path(role, suffix)` names a file, and lists it in the manifest."""

    def write(role: str, arrays: Arrays, **metadata: str) -> None:
        write_arrays(arrays, new_path(role, "safetensors"), **metadata)

    weights = reranker.scaling._asdict() | reranker.ranker._asdict() | reranker.pointwise._asdict()
    write("ranker", weights, features=json.dumps(reranker.features))
    parts = zip(Evidence._fields, reranker.evidence, reranker.evaluation_evidence, strict=True)
    for role, own, for_evaluation in parts:
        if own is not None:
            write(role, arrays_of(own))
        if for_evaluation is not own:
            write(_FOR_EVALUATION + role, arrays_of(for_evaluation))


def write_arrays(arrays: Arrays, path: Path, **metadata: str) -> None:
    save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path, metadata)


def arrays_of(part: object) -> Arrays:
    if isinstance(part, Rules):
        return part._asdict()
    return part.arrays() if isinstance(part, Text) else {"vectors": np.asarray(part)}


def read_reranker(paths: Mapping[str, Path], entities: int, evaluated_entities: int) -> Reranker:
    """From the files by their roles. It raises ValueError where they do not fit the graph."""
    weights, features = read_arrays(paths["ranker"]), read_features(paths["ranker"])
    scaling, ranker, pointwise = (fields_of(kind, weights) for kind in (Scaling, Ranker, Pointwise))
    evidence = read_evidence(paths, "", Evidence(), entities)
    for_evaluation = read_evidence(paths, _FOR_EVALUATION, evidence, evaluated_entities)
    # The kernels check no bounds.
    fits = features == feature_names(source_classes(evidence, features))
    fits = fits and ranker.has_shapes_for(scaling, len(features))
    if not (fits and pointwise.fits(len(scaling.mean), entities)):
        raise ValueError("its ranker does not fit its evidence")
    return Reranker(features, scaling, ranker, pointwise, evidence, for_evaluation)


def read_arrays(path: Path) -> Arrays:
    return {name: tensor.numpy() for name, tensor in load_file(path).items()}


def read_features(path: Path) -> list[str]:
    with safe_open(path, "np") as file:
        return list(json.loads(file.metadata()["features"]))


def fields_of(named_tuple: Any, arrays: Arrays) -> Any:
    """An instance of the class, from the arrays that have its fields' names."""
    return named_tuple._make(arrays[name] for name in named_tuple._fields)


def read_evidence(
    paths: Mapping[str, Path], prefix: str, base: Evidence, entities: int
) -> Evidence:
    """From the roles with this prefix. A part without a file is taken from `base`."""
    found = {
        role: read_arrays(paths[prefix + role]) for role in base._fields if prefix + role in paths
    }
    rules = Rules(**found["rules"]) if "rules" in found else base.rules
    words = Text.from_arrays(found["words"]) if "words" in found else base.words
    encoded = found["encoded"]["vectors"] if "encoded" in found else base.encoded
    rows = [] if encoded is None else [len(encoded)]
    rows += [matrix.shape[0] for matrix in words.matrices.values()] if words else []
    budget, longest, _ = rules.limits
    is_whole = len(rules.keys) == len(rules.hits) == len(rules.paths)
    if set(rows) - {entities} or not (
        is_whole and 0 < budget < 2**20 and 0 < longest <= MOST_LINKS
    ):
        raise ValueError("its ranker's evidence does not fit its graph")
    return Evidence(rules, words, encoded)
