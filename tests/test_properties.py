"""Seeded fuzzing of the readers, under a model that puts marks and pairs wherever it may."""

import random
from xml.etree import ElementTree

import pytest
import regex
from conftest import PASSAGE, bare

import pyseg
from pyseg.text.characters import MARKS, SIGNS

AWKWARD = [
    *"\n\r \u3000\t\ufeff\x00，。,.…⿰⿲\u200d\ufe00\u0301\u0600\ud800𠀀□aZ9【】（）()/¶[]*#<>&;",
    *(
        "\r\n",
        "\n\n",
        "http://",
        "👨‍👩‍👧",
        "🇨🇳",
        "<pb:1>",
        "&KR1;",
        "[山*弇]",
        "\n@fw",
        "\n#+",
        "¶\n",
        ")¶\n(",
    ),
]
INLINE = [
    "<lb/>",
    " ",
    "\r\n",
    "&amp;",
    "&#x5929;",
    "<g/>",
    "<!--天-->",
    "<c n='。'/>",
    "<![CDATA[<天&]]>",
    *"()【】",
]
ELEMENTS = [
    "p",
    "hi",
    "seg",
    "note",
    "choice",
    "app",
    "rdg",
    "g",
    "fw",
    "seg type='comm'",
    "t:l xmlns:t='u'",
]


@pytest.fixture(scope="module", params=["erratic_model", "erratic_layout_model"])
def model(request):
    return pyseg.Segmenter(request.getfixturevalue(request.param), "numba")


def words(rng):
    return PASSAGE[rng.randrange(30) :][: rng.randrange(1, 30)]


def arbitrary_text(seed, extra=""):
    rng = random.Random(seed)
    sources = [
        lambda: words(rng),
        lambda: f"{PASSAGE[rng.randrange(9) :][:11]}\n{PASSAGE[rng.randrange(9) :][:11]}\n",
        lambda: rng.choice([*AWKWARD, *extra]),
        lambda: chr(rng.randrange(0x110000)),
        lambda: chr(rng.randrange(0x2000)),
    ]
    return "天" + "".join(
        rng.choices(sources, [2, 1, 5, 0.5, 0.5])[0]() for _ in range(rng.randrange(40))
    )


def arbitrary_xml(rng, depth=0):
    parts = []
    for _ in range(rng.randrange(6)):
        if depth < 4 and rng.random() < 0.4:
            tag = rng.choice(ELEMENTS)
            parts.append(f"<{tag}>{arbitrary_xml(rng, depth + 1)}</{tag.split()[0]}>")
        else:
            parts.append(words(rng) if rng.random() < 0.5 else rng.choice(INLINE))
    return "".join(parts)


def insertions(text, result):
    """The offsets at which `result` has signs that `text` lacks. It must have all the rest."""
    found, place = [], 0
    for character in result:
        if text[place : place + 1] == character:
            place += 1
        else:
            assert character in SIGNS
            found.append(place)
    assert place == len(text)
    return found


def test_only_signs_are_inserted_into_arbitrary_text(model):
    added = 0
    for seed in range(400):
        text = arbitrary_text(seed, "「」《》")
        added += len(insertions(text, result := model.punctuate(text)))
        assert model.punctuate(result) == result, seed
        assert "".join(model.segment(text)) == "".join(model.paragraphs(text)) == text, seed
        marked, remaining = (
            [gap for gap in model.predict(text) if gap.mark],
            list(model.punctuate(text, pairs="none")),
        )
        for gap in marked:
            assert remaining.pop(gap.offset) == gap.mark, seed
            assert text[gap.offset : gap.offset + 1] not in MARKS[1:], seed
        assert "".join(remaining) == text, seed
    assert added > 10_000


def test_pairs_nest_and_no_sign_splits_a_grapheme(model):
    pairs = 0
    for seed in range(400):
        text = arbitrary_text(seed)
        result = model.punctuate(text, pairs="curly")
        assert set(insertions(text, result)) <= {
            cluster.start() for cluster in regex.finditer(r"\X|\Z", text)
        }, seed
        signs = regex.sub("[^“‘’”《》]", "", result)
        assert regex.fullmatch("(?:“(?0)”|‘(?0)’|《(?0)》)*+", signs), seed
        pairs += len(signs) // 2
    assert pairs > 1000


def test_xml_stays_well_formed_with_all_its_markup(model):
    for seed in range(300):
        text = f"<TEI n='一'><body>{arbitrary_xml(random.Random(seed))}</body></TEI>"
        result = model.punctuate(text)
        insertions(text, result)
        assert model.punctuate(result) == result, seed
        before, after = (
            [(e.tag, e.attrib) for e in ElementTree.fromstring(x).iter()] for x in (text, result)
        )
        assert before == after, seed


def test_damaged_xml_is_refused_or_kept(model):
    refused = 0
    for seed in range(300):
        rng = random.Random(seed)
        text = list(f"<TEI><body>天地{arbitrary_xml(rng)}</body></TEI>")
        text[rng.randrange(5, len(text))] = rng.choice(["", *AWKWARD])
        try:
            assert bare(model.punctuate("".join(text))) == bare("".join(text)), seed
        except pyseg.PysegError:
            refused += 1
    assert 30 < refused < 280
