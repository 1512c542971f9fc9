"""The end of a run that reranks: fit the ranker and the placer, and record the metrics."""

from dataclasses import replace

import numpy as np

from rootward.evaluation.metrics import Metrics
from rootward.evaluation.protocol import evaluate
from rootward.evaluation.recorded import recorded_facts
from rootward.evidence.source import Evidence
from rootward.graph.facts import Triples
from rootward.progress import Reporter
from rootward.reranking.pipeline import Pipeline
from rootward.trained import Trained
from rootward.training.placing import can_be_measured, fit_placer
from rootward.training.resources import TimeLimits
from rootward.training.second_stage import SecondStage


def with_second_stage(trained: Trained, limits: TimeLimits, reporter: Reporter) -> Trained:
    """The ranker is kept only if it can be fitted and helps. Otherwise a note says why not."""
    graph, embedding, record = trained.graph, trained.evaluation_embedding, trained.record
    stage = SecondStage(trained, reporter, limits)
    outcome, pipeline = stage.fit(), None
    trained = _with_placer(trained, stage.texts, limits.placer, reporter)
    if outcome.note:
        reporter.say(outcome.note)
        trained.record = trained.record.changed(notes=[*record.notes, outcome.note])
    elif (reranker := outcome.reranker) and outcome.retriever:
        pipeline = Pipeline(outcome.retriever, reranker.scaling, reranker.ranker)
        trained = replace(trained, reranker=reranker)
        trained.evaluation_pipeline = pipeline  # it need not be built again

    def metrics_of(facts: Triples) -> Metrics:
        retrieved = outcome.retrieved if np.array_equal(facts, outcome.fitted) else None
        return evaluate(embedding, graph, facts, reporter, pipeline, retrieved)

    metrics = {name: metrics_of(facts) for name, facts in recorded_facts(graph).items()}
    trained.record = trained.record.changed(**metrics)
    return trained


def _with_placer(
    trained: Trained, texts: Evidence, seconds: float | None, reporter: Reporter
) -> Trained:
    """Where the graph has words and a hierarchy. Other models fit one when they need it."""
    graph = trained.graph
    if texts.words is None or not can_be_measured(graph):
        return trained
    with reporter.task("Learning to place terms") as advance:
        placer = fit_placer(graph, texts, trained.settings, seconds, advance)
    return replace(trained, placer=placer, record=trained.record.changed(placement=placer.metrics))
