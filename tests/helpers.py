"""Small graphs and embeddings, and brute-force answers to check against."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

from rootward import read_graph
from rootward.graph.facts import both_directions
from rootward.models import MODELS
from rootward.models.embedding import Embedding
from rootward.settings import Settings
from rootward.training import model_checks

PLANTS = Path(__file__).parents[1] / "examples" / "plants.obo"
SHARED = Path(__file__).parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="../shared/data is absent")
needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")
needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")
# Without a card, Triton's interpreter runs its kernels on the CPU's tensors.
TRITON_DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def random_embedding(name, dim=6, entities=23, relations=3, seed=0, scale=0.4, **settings):
    """`name` may also be a class."""
    kind = MODELS.get(name, name)
    model = kind(Settings(model=kind.name, dim=dim, **settings))
    return model_checks.random_embedding(model, entities, relations, seed, scale)


# The tests share these with `check_model`.
all_scores, on_reference = model_checks.all_scores, model_checks.on_reference


def on_triton(embedding):
    from rootward.kernels import cuda

    tables = {kind: table.to(TRITON_DEVICE, copy=True) for kind, table in embedding.tables.items()}
    twin = Embedding(embedding.model, tables)
    twin.kernels = cuda
    return twin


def brute_ranks(score_row, triples, known):
    """`score_row(anchor, directed relation)` gives every entity's score."""
    known, ranks = set(map(tuple, both_directions(known).tolist())), []
    for anchor, relation, answer in both_directions(triples).tolist():
        row = list(score_row(anchor, relation))
        rivals = [s for e, s in enumerate(row) if (anchor, relation, e) not in known]
        ranks.append(1 + sum(s > row[answer] for s in rivals) + rivals.count(row[answer]) / 2)
    return np.array(ranks)


def random_facts(entities, relations, count, seed=0):
    numbers = np.random.default_rng(seed).integers(0, (entities, relations, entities), (count, 3))
    return np.unique(numbers, axis=0).astype(np.int32)


def as_text(facts):
    return [(f"e{h}", f"r{r}", f"e{t}") for h, r, t in np.asarray(facts).tolist()]


def facts_of(graph, triples=None):
    triples = graph.triples if triples is None else triples
    columns = (graph.entities, graph.relations, graph.entities)
    return set(zip(*(v.ids_of(c) for v, c in zip(columns, triples.T, strict=True)), strict=True))


def write_splits(folder, **splits):
    folder.mkdir(parents=True, exist_ok=True)
    for name, facts in splits.items():
        (folder / f"{name}.txt").write_text("".join("\t".join(fact) + "\n" for fact in facts))
    return folder


def same_weights(a, b):
    return a.tables.keys() == b.tables.keys() and all(
        torch.equal(table, b.tables[kind]) for kind, table in a.tables.items()
    )


def read_checked(source, **options):
    """The graph, after checking that its read reports account for every row."""
    graph = read_graph(source, **options)
    for reading in graph.readings:
        assert min(reading.left_out.values(), default=1) > 0
        assert reading.rows == reading.kept + reading.repeated + sum(reading.left_out.values())
    return graph


def named_facts(graph, triples=None):
    """Facts as "head relation tail", by name."""
    columns = (graph.train if triples is None else triples).T
    vocabularies = graph.entities, graph.relations, graph.entities
    labels = (v.labels_of(column) for v, column in zip(vocabularies, columns, strict=True))
    return set(map(" ".join, zip(*labels, strict=True)))


def compound_ontology(seed=0):
    """(facts, names) of made-up terms such as "red leaf tip", whose names give their parents away.

    A sixth of the facts are left out at random, so that structure alone cannot find them all.
    """
    kinds = ["red", "smooth", "young", "upper", "hairy", "narrow"]
    organs = ["leaf", "root", "stem", "petal", "sepal", "seed", "fruit", "bud"]
    parts = ["tip", "base", "margin", "vein"]
    facts = [(organ, "is_a", "organ") for organ in organs] + [(p, "is_a", "region") for p in parts]
    for organ in organs:
        facts += [(f"{kind} {organ}", "is_a", organ) for kind in kinds]
        for part in parts:
            facts += [(f"{organ} {part}", "is_a", part), (f"{organ} {part}", "part_of", organ)]
            for kind in kinds:
                term = f"{kind} {organ} {part}"
                facts += [(term, "is_a", f"{organ} {part}"), (term, "part_of", f"{kind} {organ}")]
                facts.append((term, "has_quality", kind))
    random = np.random.default_rng(seed)
    facts = [fact for fact in facts if random.random() < 5 / 6]
    terms = random.permutation(sorted({term for h, _, t in facts for term in (h, t)})).tolist()
    ids = {term: f"T:{number:04}" for number, term in enumerate(terms)}
    return [(ids[h], r, ids[t]) for h, r, t in facts], {id_: term for term, id_ in ids.items()}
