"""What the shipped model makes of layouts. Each case is the expected output."""

import re

import pytest
from conftest import bare
from oracle import EDITION

import pyseg

PROSE = (
    "晉太元中武陵人捕魚為業緣溪行忘路之遠近忽逢桃花林夾岸數百步中無雜樹芳草鮮美落英繽紛漁人甚異之"
    "復前行欲窮其林林盡水源便得一山山有小口髣髴若有光便捨船從口入初極狹纔通人復行數十步豁然開朗"
    "土地平曠屋舍儼然有良田美池桑竹之屬阡陌交通雞犬相聞其中往來種作男女衣著悉如外人黃髮垂髫並怡然自樂"
)
POEM = "床前明月光，\n疑是地上霜。\n舉頭望明月，\n低頭思故鄉。\n"


def breaks(text):
    """After how many characters each break comes."""
    clauses = [re.sub(r"\s", "", clause) for clause in pyseg.segment(text)]
    return {len("".join(clauses[: n + 1])) for n in range(len(clauses))}


def wrapped(text, widths, line_end="\n"):
    lines = []
    while text:
        width = widths[len(lines) % len(widths)]
        lines.append(text[:width])
        text = text[width:]
    return line_end.join(lines)


@pytest.mark.parametrize(
    "text",
    [
        *(wrapped(PROSE, [width]) for width in (10, 17, 21)),
        wrapped(PROSE, [21, 21, 20, 19, 19, 19]),
        wrapped(PROSE, [20], "\n\n"),
        wrapped(PROSE, [20], "\n\u3000"),
    ],
    ids=["10", "17", "21", "changing", "double spaced", "hanging"],
)
def test_columns_change_hardly_a_break(text):
    assert len(breaks(text) ^ breaks(PROSE)) <= 1
    assert len(pyseg.load().paragraphs(text)) == 1


def test_wide_columns_are_read_across():
    text = PROSE * 3
    assert len(breaks(wrapped(text, [113])) ^ breaks(text)) <= 2


@pytest.mark.parametrize(
    "expected",
    [
        f"靜夜思\n李白\n{POEM}",
        f"{POEM}送元二使君\n{POEM}",
        "桃花源記\n岳陽樓記\n前赤壁賦\n蘭亭集序",
        "欽定四庫全書\n\u3000容齋隨筆卷三\n宋\u3000洪邁\u3000撰\n始計第一\n兵者，詭道也。",
        "夜泛西湖五絶",
        "<TEI><body><head>世尊拈花</head></body></TEI>",
        "<TEI><body><lg><l>白日依山盡，</l><l>黃河入海流。</l></lg></body></TEI>",
        "　　艾葉　　　阿膠　　　芎藭(肘後/不用)　當歸(各三/兩)¶\n　　甘草(二/兩)¶\n",
        "事見《漢書·藝文志》。",
        "子曰，「學而時習之，不亦說乎？」",
        *("帝從之。", "不許。", "天下大旱。", "尋卒。"),
    ],
)
def test_headings_tables_verse_and_short_sentences(expected):
    given = bare(expected).replace("子曰", "子曰，")
    assert pyseg.punctuate(given) == expected
    assert pyseg.punctuate(expected) == expected


def test_a_sentence_goes_on_at_a_raised_line():
    result = pyseg.punctuate("臣等奉\n勅校刻十三經告竣恭呈\n睿鑒")
    assert "奉\n勅" in result and "恭呈\n睿鑒" in result


def test_a_commentary_s_labels_get_no_sign():
    result = pyseg.punctuate("子曰巧言令色鮮矣仁音義(鮮仙善反)疏(正義曰此章論仁者必直言正色)")
    assert re.search(r"仁[。！]」?音義\([^)]*\)疏\(", result)


def test_one_title_that_is_there_does_not_stop_the_others():
    assert "《漢書·藝文志》" in pyseg.punctuate("見《史記》項羽本紀及漢書藝文志")


def test_a_solid_block_is_cut_into_paragraphs():
    first = PROSE
    second = bare("".join(EDITION.splitlines()[:2]))
    paragraphs = pyseg.load().paragraphs((first + second) * 3)
    assert "".join(paragraphs) == (first + second) * 3
    assert sum(paragraph.startswith(("孫子曰", "晉太元中")) for paragraph in paragraphs) >= 4
