"""Entity vectors in other programs' formats. Each export says which space they are in."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from rootward.errors import InputError
from rootward.graph.text import escape_formula
from rootward.storage.atomic import new_file, refuse_existing
from rootward.trained import Trained

FORMATS = ("numpy", "parquet", "word2vec", "projector")


def entity_vectors(trained: Trained) -> NDArray[np.float32]:
    embedding = trained.embedding
    return torch.cat(embedding.model.candidates(embedding.weights).vectors, 1).cpu().numpy()


def export(trained: Trained, format: str, path: Path, overwrite: bool) -> None:
    """Entities without a vector of their own are left out."""
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. The formats are {', '.join(FORMATS)}.")
    entities, model = trained.graph.entities, trained.embedding.model
    own = np.flatnonzero(trained.has_own_vector)
    ids, names = entities.ids_of(own), entities.labels_of(own)
    vectors = entity_vectors(trained)[own]
    space = f"{model.name} vectors in {model.space}"
    if format == "numpy":
        with new_file(path, overwrite) as draft, draft.open("wb") as file:
            np.savez(file, vectors=vectors, ids=ids, names=names, space=space)
    elif format == "parquet":
        from pyarrow import parquet

        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        table = pa.table({"id": ids, "name": names, "vector": column}, metadata={"space": space})
        with new_file(path, overwrite) as draft:
            parquet.write_table(table, draft)
    elif format == "word2vec":  # a word cannot hold a space, and the format has no metadata
        words = (re.sub(r"\s|%(?=[0-9A-F]{2})", lambda match: quote(match[0]), id_) for id_ in ids)
        rows = (f"{word} {row}" for word, row in zip(words, _rows(vectors, " "), strict=True))
        lines = ["{} {}".format(*vectors.shape), *rows]
        _write_all({path: lines, path.with_name(f"{path.name}.space.txt"): [space]}, overwrite)
    else:
        labels = (
            "\t".join(escape_formula(re.sub(r"\s", " ", text)) for text in pair)
            for pair in zip(names, ids, strict=True)
        )
        config = [
            "embeddings {",
            f"  tensor_name: {json.dumps(space, ensure_ascii=False)}",
            '  tensor_path: "vectors.tsv"',
            '  metadata_path: "metadata.tsv"',
            "}",
        ]
        files = {
            "vectors.tsv": _rows(vectors, "\t"),
            "metadata.tsv": ["name\tid", *labels],
            "projector_config.pbtxt": config,
        }
        _write_all({path / name: lines for name, lines in files.items()}, overwrite)


def _rows(vectors: NDArray[np.float32], separator: str) -> Any:
    pattern = separator.join(["%.9g"] * vectors.shape[1])  # enough digits to give float32 back
    return (pattern % tuple(row.tolist()) for row in vectors)


def _write_all(files: dict[Path, Any], overwrite: bool) -> None:
    for path in files:
        refuse_existing(path, overwrite)
    for path, lines in files.items():
        with (
            new_file(path, overwrite) as draft,
            draft.open("w", encoding="utf-8", newline="\n") as file,
        ):
            file.writelines(f"{line}\n" for line in lines)
