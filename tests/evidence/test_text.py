import numpy as np
import pyarrow as pa
import pytest

from rootward.evidence.text import Text, has_words
from rootward.graph.text import TEXT
from rootward.graph.vocabulary import Vocabulary


def entities(names=None, definitions=None, ids=None):
    ids = ids or [f"X:{number}" for number in range(len(names))]
    return Vocabulary("entity", *(x and pa.array(x, TEXT) for x in (ids, names, definitions)))


def fitted(vocabulary):
    return Text.fit(vocabulary, np.ones(len(vocabulary), bool))


def product(text, left, right):
    return (text.matrices[left] @ text.matrices[right].T).toarray()


def test_a_label_in_a_name_is_its_head_or_a_modifier():
    names = ["digit", "tendon", "digit 3", "digit 3 tendon", "tendon of a digit"]
    text = fitted(entities(names))
    assert np.argwhere(product(text, "modifiers", "called")).tolist() == [[3, 0], [3, 2]]
    assert np.argwhere(product(text, "heads", "called")).tolist() == [[2, 0], [3, 1], [4, 1]]


@pytest.mark.parametrize(
    "names",
    [
        ["Root Cork cambium", "cork  cambiums", "leaf tip"],
        ["пробковый камбий корня", "Пробковый камбий", "кончик листа"],
        ["根木栓形成层", "木栓形成层", "叶尖"],
        ["根のコルク形成層", "コルク形成層", "葉の先端"],
        ["كامبيوم الفلين الجذري", "كامبيوم الفلين", "طرف الورقة"],
        ["जड़ कॉर्क कैम्बियम", "कॉर्क कैम्बियम", "पत्ती की नोक"],
        ["vieux liège", "lie\u0300ge", "pointe"],
    ],
)
def test_a_name_is_found_inside_another_in_any_script(names):
    text = fitted(entities(names))
    assert np.argwhere(product(text, "contains", "called")).tolist() == [[0, 1]]
    for kind in ("words", "characters"):
        cosines = product(text, kind, kind)
        np.testing.assert_allclose(cosines.diagonal(), 1, rtol=1e-5)
        assert cosines[0, 1] > 0.3 > cosines[0, 2]


def test_a_full_mention_is_not_inside_a_longer_one_and_counts_less_later_on():
    names = ["phellem", "cork cambium", "cambium", "tissue"]
    text = fitted(entities(names, ["A tissue (X:0003) made by the cork cambium.", None, None, ""]))
    full, every = (product(text, kind, "called")[0] for kind in ("full mentions", "mentions"))
    assert full[3] > full[1] > full[2] == 0 < every[2]
    assert "0003" not in map(text.spelling, range(text.matrices["words"].shape[1]))


def test_other_terms_are_encoded_like_the_graphs_own():
    vocabulary = entities(["root tip", "root", "tip"], ["The tip of a root.", "An organ.", None])
    text = Text.from_arrays(fitted(vocabulary).arrays())
    for name, matrix in text.encode(vocabulary.take([2, 0])).items():
        np.testing.assert_allclose(matrix.toarray(), text.matrices[name].toarray()[[2, 0]], 1e-6)


def test_only_training_entities_count_in_the_statistics():
    texts = [
        Text.fit(entities(["red leaf", "red root", late]), np.array([True, True, False]))
        for late in ("leaf", "root")
    ]
    first, second = (product(text, "words", "words")[:2, :2] for text in texts)
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([f"gene_{n}" for n in range(50)], False),
        ([f"PO:{n:07}" for n in range(50)], False),
        ([f"/m/0{n}bx" for n in range(50)], False),
        ([f"http://example.org/a#{w}Cell" for w in ("root", "leaf", "stem")], True),
        (["root_cell", "leaf_cell", "stem"], True),
    ],
)
def test_an_id_counts_as_words_but_its_numbers_do_not(ids, expected):
    assert has_words(entities(ids=ids)) is expected


def test_entities_without_any_word_are_no_fault():
    text = fitted(entities(["", "?!", None], ["", None, "…"], ids=["1", "2", "3"]))
    assert not any(matrix.nnz for matrix in text.matrices.values())
