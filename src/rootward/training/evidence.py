"""Computing what the sources of evidence need: word statistics, encoded text and path rules."""

from dataclasses import replace

import numpy as np

from rootward.evidence.encoder import load_encoder, texts_to_encode
from rootward.evidence.rules import count_rules
from rootward.evidence.source import Evidence
from rootward.evidence.text import MOST_ENTITIES, Text, has_words
from rootward.graph.facts import FactIndex
from rootward.graph.graph import Graph
from rootward.progress import Reporter
from rootward.settings import Settings
from rootward.trained import Trained, answering_facts

# Path rules are statistics of the whole graph. Fewer new facts than this share hardly move them.
_GROWTH_TO_RECOUNT = 0.1


def text_evidence(graph: Graph, settings: Settings, reporter: Reporter) -> Evidence:
    """The part of the evidence that does not depend on which facts are known. It has no rules."""
    entities, evidence = graph.entities, Evidence()
    if settings.evidence == "words" and has_words(entities):
        if len(entities) > MOST_ENTITIES:
            reporter.say(f"Words are not used, as there are over {MOST_ENTITIES:,} entities.")
        else:
            is_training = np.zeros(len(entities), bool)
            is_training[graph.train[:, ::2]] = True
            with reporter.waiting("Reading the words"):
                evidence = evidence._replace(words=Text.fit(entities, is_training))
    if settings.encoder:
        encoder = load_encoder(settings.encoder)
        with reporter.task("Encoding the text") as advance:
            evidence = evidence._replace(encoded=encoder(entities, advance, settings.device))
    return evidence


def with_rules(evidence: Evidence, index: FactIndex, settings: Settings) -> Evidence:
    """With the path rules of the indexed facts."""
    breadth = 2 if settings.recipe == "best" else 1
    return evidence._replace(rules=count_rules(index.adjacency, settings.seed, breadth))


def with_updated_evidence(trained: Trained, old: Graph, reporter: Reporter) -> Trained:
    """For a model whose graph was extended from `old`. The networks and the evaluation stay."""
    graph, settings = trained.graph, trained.settings
    reranker, placer = trained.reranker, trained.placer
    if not (owner := reranker or placer):
        return trained
    evidence = _updated_text(owner.evidence, graph, settings, old, reporter)
    if reranker:
        facts, most = answering_facts(graph), (1 + _GROWTH_TO_RECOUNT) * len(answering_facts(old))
        if len(facts) > most or len(graph.relations) > len(old.relations):
            evidence = with_rules(evidence, graph.index(facts), settings)
        reranker = replace(reranker, evidence=evidence)
    return replace(trained, reranker=reranker, placer=placer and replace(placer, evidence=evidence))


def _updated_text(
    before: Evidence, graph: Graph, settings: Settings, old: Graph, reporter: Reporter
) -> Evidence:
    """As `text_evidence`, but only new or changed text is encoded."""
    words, encoded, facts = before.words, before.encoded, answering_facts(graph)
    if words is not None:
        words = Text.fit(graph.entities, graph.entity_mask(facts))
    if encoded is not None and settings.encoder:
        texts, old_texts = (texts_to_encode(g.entities) for g in (graph, old))
        changed = [n for n, text in enumerate(texts) if n >= len(old_texts) or text != old_texts[n]]
        encoded = np.resize(encoded, (len(texts), encoded.shape[1]))
        if changed:
            with reporter.task("Encoding the new text") as advance:
                encoder = load_encoder(settings.encoder)
                encoded[changed] = encoder(graph.entities.take(changed), advance)
    return before._replace(words=words, encoded=encoded)
