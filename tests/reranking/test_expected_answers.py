import numpy as np
from helpers import as_text, random_facts

import rootward
from rootward.reranking.expected_answers import ExpectedAnswers


def test_the_likeliest_of_millions_of_queries_are_those_of_brute_force():
    graph = rootward.read_graph(as_text(random_facts(5000, 300, 12_000)))
    expected = ExpectedAnswers(graph, graph.index(graph.train).adjacency)
    anchors, relations = np.arange(len(graph.entities)), np.arange(600)
    queries, rates = expected.likeliest(anchors, relations, 2000)
    np.testing.assert_allclose(rates, expected(queries), rtol=1e-5)
    others = np.random.default_rng(0).integers((len(anchors), 600), size=(100_000, 2))
    better = others[expected(others) > rates.min() * (1 + 1e-5)]
    assert len(better) > 10
    assert set(map(tuple, better.tolist())) <= set(map(tuple, queries.tolist()))
