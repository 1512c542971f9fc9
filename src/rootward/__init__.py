"""Hierarchy-aware knowledge graph embeddings.

graph = rootward.read_graph("po.obo")
model = rootward.train(graph)
model.predict(head="leaf", relation="part_of")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rootward.errors import RootwardError

if TYPE_CHECKING:
    from rootward.api.checking import check_model
    from rootward.api.comparing import compare
    from rootward.api.inspecting import inspect
    from rootward.api.loading import load
    from rootward.api.model import TrainedModel
    from rootward.api.seeds import SeedRuns, train_seeds
    from rootward.api.training import train, train_sharded
    from rootward.api.tuning import tune
    from rootward.graph.graph import Graph
    from rootward.graph.readers import read_graph
    from rootward.models.base import Model
    from rootward.settings import Settings
    from rootward.storage.tables import write_table
    from rootward.training.events import TrainingEvent

__version__ = "0.2.0"

# Each is imported when it is first used, so that reading a graph never imports PyTorch.
_HOMES = {
    "Graph": "graph.graph",
    "SeedRuns": "api.seeds",
    "Model": "models.base",
    "Settings": "settings",
    "TrainedModel": "api.model",
    "TrainingEvent": "training.events",
    "check_model": "api.checking",
    "compare": "api.comparing",
    "inspect": "api.inspecting",
    "load": "api.loading",
    "read_graph": "graph.readers",
    "train": "api.training",
    "train_seeds": "api.seeds",
    "train_sharded": "api.training",
    "tune": "api.tuning",
    "write_table": "storage.tables",
}

__all__ = [
    "Graph",
    "Model",
    "RootwardError",
    "SeedRuns",
    "Settings",
    "TrainedModel",
    "TrainingEvent",
    "check_model",
    "compare",
    "inspect",
    "load",
    "read_graph",
    "train",
    "train_seeds",
    "train_sharded",
    "tune",
    "write_table",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rootward' has no attribute {name!r}")
    return getattr(import_module(f"rootward.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
