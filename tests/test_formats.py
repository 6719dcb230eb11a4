"""Every format gets the marks of clean text, and keeps all that is not text as it was.

Each case is the expected output. The input is that without its signs.
"""

import csv
import io
import json
import random

import pytest
from conftest import PASSAGE, bare
from oracle import knowing
from word_files import paragraph, part, run

import pyseg
from pyseg.inference.evaluate import confusion, scores
from pyseg.train.tokens import tokenize

VERSE = "白日依山盡，黃河入海流。"
BARE = bare(VERSE)
NOTE = "一作邪，非是。"

CASES = {
    "text": [
        "白日依山盡，[1]黃河入海流。①\n欲窮千里目，²更上一層樓。[^1]",
        "白日〔一〕依山盡，〔二〕黃河(3)入海流。［注4］",
        "白日依山盡，[1-2]黃河入海流。*\n欲窮千里目，[A1]更上一層樓。&nbsp;",
        f":note:\n{VERSE}\n\n<!--{VERSE}",
        f"#+TITLE: {BARE}\n白日依山盡，{{{{按}}}}黃河入海流。¶\n",
        "[白日依山盡，黃河入海流]。(見卷1)",
        "白日<scanbreak/>依山盡，<i n='1'/>黃河入海流。",
        "**白日依山盡**，黃河**入海流**。",
        "T99n9999_p0001a01║白日依山盡，\nT99n9999_p0001a02║黃河入海流。\n",
        f"J15nB005_p0643a11_##<J>始計第一\nJ15nB005_p0643a12_##<Q1 m={BARE}><p>{VERSE}<p>{NOTE}",
        "白日依山[近>盡]，黃[何人>河入]海流。",
        "白日依山盡면，黃河入海流ス。",
        "白日依山\n\n- 12 -\n\n盡，黃河入海流。",
        f"見https://a.org/x/y{VERSE}",
        "[白日依山盡，黃河入海流/一作]",
        f"# {VERSE * 3}\n# 白日依山盡黃河\n",
        f"<!-- {BARE} -->{VERSE}",
        f"<卷一>\n\n{VERSE}",
        f"#+TITLE: {BARE}\n* {BARE}\n白日依山\n:zhu:\n{BARE}\n:END:\n"
        f"盡，黃河入海流。\tThe {BARE}\n",
    ],
    "wiki": [
        f"白日依山盡，{{{{SK notes|{NOTE}}}}}黃河入海流。",
        f"{{{{header|title={BARE}}}}}\n== {BARE} ==\n{VERSE}\n[[Category:{BARE}]]",
        f"子曰：「《[[詩經|詩]]》三百，一言以蔽之，<ref>{BARE}</ref>曰『'''思無邪'''』。」",
        "{{color|red|白日依山盡，黃河入海流}}。\n\n-{白日依山盡，黃河入海流}-。",
        "白日[[依山盡黃河]]入海流。{{PD-old}}",
        "<poem>白日依-{山}-{{另|盡|近}}，\n黃河入海&#x6D41;。</poem>",
        f"{{|\n|-\n| {VERSE} || {NOTE}\n|}}",
    ],
    "markdown": [
        f"---\ntitle: {BARE}\n---\n\n# 始計第一\n\n{VERSE}\n",
        f"子曰：「《[詩](詩經.md '{BARE}')》三百，![{BARE}](a.png)一言以蔽之，曰『*思無邪*』。」",
        "白日[依山盡黃河][1]入海流。\n\n[1]: https://a.org/依山盡黃河入海流",
        f"> 白日依山\n> 盡，`{BARE}`黃河入海流。[^a]\n\n[^a]: {NOTE}\n\n```\n{BARE}\n```\n",
        f"---\n\n{VERSE}\n\n---\n\n[^a]: {NOTE}\n\n    {VERSE}",
        f"**白日依山盡**，**黃河入海流**。{{% a {BARE} %}} #白日依山盡黃河",
        "[白日依山盡，黃][河]入海流。\n\n$5 白日依山盡，黃河入海流 $6",
        f"- {VERSE}\n- {NOTE}\n\n1. {VERSE}\n\n    {NOTE}",
        f"| 始計第一 | a |\n|---|---|\n| {VERSE} | {NOTE} |\n",
        f'<div title="{BARE}">{VERSE}</div>\n\n<script>\n// {BARE}\n</script>',
        "\ufeff白日[依山]盡，  \r\n黃河入海流。\r\n",
    ],
    "html": [
        f'<!DOCTYPE html><title>{BARE}</title><script>a="{BARE}"</script><p title={BARE}>{VERSE}'
        f"<p>{NOTE}<!--{BARE}-->",
        "<html><p>白日<b>依山<i>盡</i></b>，<sup>一</sup>黃河入海&#27969;。</p></html>",
        "<p>白日依山<ruby>盡<rp>(<rt>近<rp>)</ruby>，\n   黃河<img alt='入'>入海流。<br></p>",
        "<p><ruby>白日依山盡<rt>a</rt>，黃<rt>b</rt></ruby><![卷一]>河入海流。<a href=#n>1</a>",
        "<p>白日依山盡，<![CDATA[x>黃河入海流。</p>",
        f"<pre>白日依山盡，\n黃河入海流。\n\n{NOTE}</pre><ul><li>{VERSE}<li>{NOTE}</ul>",
        f"<p>白日依山盡，<small>{NOTE}</small>黃河入海流。</span></p>",
    ],
    "xml": [
        f'<書 名="{BARE}"><題>始計第一</題><正文>白日<人>依山盡</人>，黃河入海流。</正文></書>',
        f"<r><title>{VERSE}</title><author>始計</author><s>{NOTE}</s></r>",
        "<TEI><body><div type='my-notes'>白日依山盡，<ref>1</ref>黃河入海流。</div></body></TEI>",
        f"<?oxygen a='{BARE}'?><TEI><text><front><p>{NOTE}</p></front><back><p>{VERSE}</p></back>"
        "</text></TEI>",
        *(
            f"<TEI xmlns:cb='urn:cb'><body><{name}>{VERSE}</{name}>{NOTE}</body></TEI>"
            for name in ("cb:juan", "cb:jhead", "div4", "div7", "entry", "form", "def")
        ),
        f"<TEI><body>白日<note type='orig' place='foot text'>{BARE}</note>依山盡，"
        f"<note type='mod'>{BARE}</note><foreign place='foot'>Sun.</foreign>黃河入海流。"
        "</body></TEI>",
        "<body>白日依山<sic>盡</sic>，黃河入海<app><rdg>流</rdg><rdg>留</rdg></app>。</body>",
        "<body>白日<app><lem/><rdg>已</rdg></app>依山<g ref='#a'>盡</g>，黃河入海流。</body>",
        f"<body>白日<sg>{NOTE}</sg>依山<ruby><rb>盡</rb><rt>つ</rt></ruby>，黃河入海流。</body>",
    ],
    "csv": [
        f'\ufeff編號,作者,正文\r\n1,孫子,{VERSE}\r\n2,王之渙,"白日依山盡，\n黃河入海流。"\r\n',
        f"sep=;\n書目\n\n編號;作者;正文\n1;孫子;{VERSE}\n;;\n",
        f"1,{VERSE}\n2,{VERSE}",
        f",text\n0,{VERSE}\n1,{VERSE}",
        f"道者，令民與上同意，可與之死，可與之生，\n{VERSE}\n",
    ],
    "tsv": [f'id\ttext\n1\t{VERSE}\n2\t"{VERSE}"\n'],
    "jsonl": [
        f'{{"text": "{VERSE}", "meta": {{"text": "白日依山盡黃"}}, "{BARE}": 1}}\n' * 2,
        f'{{"id": {{"0": 1}}, "text": {{"0": "{VERSE}", "1": "{VERSE}"}}}}',
        '[{"id": 1, "text": "白日依山盡，\\n黃河入海流。"}]',
    ],
}


@pytest.mark.parametrize(
    ("format", "expected"),
    [(format, case) for format, cases in CASES.items() for case in cases],
    ids=[f"{format} {n}" for format, cases in CASES.items() for n in range(len(cases))],
)
def test_a_format_is_punctuated_in_place(oracle, format, expected):
    assert oracle.punctuate(bare(expected), as_=format) == expected
    assert oracle.punctuate(expected, as_=format) == expected
    assert "".join(oracle.segment(bare(expected), as_=format)) == bare(expected)


@pytest.mark.parametrize(
    "expected",
    [*CASES["text"], *CASES["wiki"][:4], CASES["markdown"][0], *CASES["html"][:3], *CASES["xml"]]
    + CASES["jsonl"],
    ids=lambda _: "",
)
def test_the_content_shows_the_format(oracle, expected):
    assert oracle.punctuate(bare(expected)) == expected


@pytest.mark.parametrize("lost", ["〓", "▆", "●", "<□>", "<unclear/>"])
def test_a_lost_character_is_read_as_a_box(erratic_model, lost):
    model = knowing(erratic_model, "白日依山□，黃河入海流。")
    expected = f"白日依山{lost}，黃河入海流。"
    expected = f"<body>{expected}</body>" if "unclear" in lost else expected
    assert model.punctuate(bare(expected)) == expected


@pytest.mark.parametrize("end", ["\v", "\f", "\x85", "\u2028"])
@pytest.mark.parametrize("format", ["csv", "html", "markdown", "wiki"])
def test_an_unusual_line_end_is_read_across(oracle, format, end):
    expected = f"a\n白日{end}依山盡，黃河入海流。"
    assert oracle.punctuate(bare(expected), as_=format) == expected


@pytest.mark.parametrize("existing", ["keep", "retype", "replace"])
def test_a_link_with_signs_is_read_and_left_alone(erratic_layout_model, existing):
    model = pyseg.Segmenter(erratic_layout_model)
    links = ["[《論語》](a.md)", "[學而。時(習)之](b.md)", "[1卷之2](c.md)"]
    text = PASSAGE[:9].join(["", *links, ""])
    result = model.punctuate(text, as_="markdown", existing=existing)
    assert all(link in result for link in links) and "《[《" not in result
    assert "論語" in model.reading_copy(text, as_="markdown")


def test_a_reading_copy_keeps_supplied_numerals_and_japanese(oracle):
    text = "貞觀〔十〕年〔三〕月\n\nこれは孔子の言葉である\n"
    assert oracle.reading_copy(text).split() == text.split()


def test_spelt_out_text_gets_the_quotation_marks_of_its_script(oracle):
    expected = "子曰：「《詩》三百，一言以蔽之，曰『思無邪』。」"
    assert json.loads(oracle.punctuate(json.dumps({"t": bare(expected)}))) == {"t": expected}


def test_a_column_can_be_given_by_its_number(oracle):
    table = f"1,{VERSE}\n2,{VERSE}\n"
    assert oracle.punctuate(bare(table), as_="csv", column="2") == table
    with pytest.raises(pyseg.PysegError, match="column id has no Chinese"):
        oracle.punctuate(f"id,t\n{table}", as_="csv", column="1")


def test_a_bullet_is_not_a_lost_character(oracle):
    assert oracle.punctuate(f"●{BARE}") == f"●{VERSE}"
    assert oracle.labeller.seen == [BARE]


@pytest.mark.parametrize("existing", ["keep", "retype", "replace"])
def test_a_full_stop_in_a_title_is_its_separator(erratic_model, existing):
    model = knowing(erratic_model, "見《禮記禮運》。")
    assert model.punctuate("見《禮記．禮運》。", existing=existing) == "見《禮記．禮運》。"


def test_an_opening_straight_quote_starts_a_clause(oracle):
    assert oracle.segment('始計: "白日依山盡."') == ["始計: ", '"白日依山盡."']


def test_gold_text_has_the_same_labels_with_footnote_numbers(oracle):
    numbered = "白日依山盡[1]，黃河入海流①。"
    assert tokenize(numbered).tokens.tolist() == tokenize(VERSE).tokens.tolist()
    assert scores(confusion(oracle, [numbered]))["mark"] == {
        "precision": 100,
        "recall": 100,
        "f1": 100,
        "gold": 2,
    }


def test_a_file_that_spells_out_its_characters_gets_its_signs_spelt_out(oracle):
    def xml(text):
        body = text.encode("ascii", "xmlcharrefreplace").decode()
        return f'<?xml version="1.0" encoding="GB18030"?><TEI><body>{body}</body></TEI>'

    assert oracle.punctuate(xml(BARE)) == xml(VERSE)
    record = {"text": f"𠀀\n\n{BARE}"}
    assert oracle.punctuate(json.dumps(record)) == json.dumps({"text": f"𠀀\n\n{VERSE}"})


def test_columns_must_be_named_if_several_have_running_text(oracle):
    table = f"書,經,注\n孫子,{BARE},{BARE}\n"
    with pytest.raises(pyseg.PysegError, match="--column one of: 書, 經, 注"):
        oracle.punctuate(table, as_="csv")
    with pytest.raises(pyseg.PysegError, match="no column 疏"):
        oracle.punctuate(table, as_="csv", column="疏")
    assert oracle.punctuate(table, as_="csv", column="注") == f"書,經,注\n孫子,{BARE},{VERSE}\n"
    assert oracle.punctuate(table, as_="csv", column=["經", "注"]) == table.replace(BARE, VERSE)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_table_is_still_the_same_table(oracle, delimiter, quoting):
    def saved(text):
        rows = [["a, b", "text"], ['"x";\ty', f'"{text}'], ["", ""], ["1\r\n2", text]]
        file = io.StringIO()
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(rows)
        return file.getvalue()

    assert oracle.punctuate(saved(BARE), as_="csv") == saved(VERSE)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('{"text": "白日', {}, "JSON is not well formed"),
        (BARE, {"column": "text"}, "--column is for tables"),
        (BARE, {"as_": "docx"}, "give its path"),
        (BARE, {"as_": "pdf"}, "unknown format"),
    ],
)
def test_bad_input_is_named(oracle, text, options, message):
    with pytest.raises(pyseg.PysegError, match=message):
        oracle.punctuate(text, **options)


def test_a_reading_copy_has_paragraphs_and_notes_and_no_markup(oracle):
    kanripo = (
        "#+TITLE: a\n<pb:1>¶\n　始計第一¶\n道者令民與上同意可(一作/邪)¶\n<pb:2>¶\n"
        "(非/是)與之死[1]可與之生而不¶\n畏危也天者陰陽寒暑時¶\n制也¶\n\n[山*弇]\n"
    )
    assert oracle.reading_copy(kanripo) == (
        f"始計第一\n道者，令民與上同意，可（{NOTE}）與之死，可與之生，而不畏危也。"
        "天者，陰陽、寒暑、時制也。\n[山*弇]\n"
    )
    tei = f"<body><p>白日<lb/>\n依山盡<note>{NOTE}</note>黃河入海流</p><p>{BARE}</p></body>"
    assert oracle.reading_copy(tei) == f"白日依山盡，（{NOTE}）黃河入海流。\n{VERSE}\n"


# For each format: what surrounds the paragraphs, what parts them, and spans that are not text.
AIDS = ["[1]", "〔二〕", "③", "²"]
DOCX = part("document", f"<w:body>{paragraph(run('{}'))}</w:body>") + "\0"
IN_WORD = [
    "<w:r><w:footnoteReference w:id='1'/></w:r>",
    "<w:del><w:r><w:delText>天地</w:delText></w:r></w:del>",
    "<w:commentRangeStart w:id='1'/>",
    run("一", "<w:vertAlign w:val='superscript'/>"),
]
FRAMES = {
    "text": ("{}", "\n", ["<pb:1>", "<br/>", "<!-- 天\n地 -->", "¶", "{{天}}"]),
    "xml": (
        "<TEI><body><p>{}</p></body></TEI>",
        "</p><p>",
        ["<lb/>", "\n  ", "<!--天-->", "<del>天地</del>", "<note type='orig'>天</note>"],
    ),
    "html": ("<p>{}", "<p>", ["<img alt='天'>", "\n ", "<sup>天</sup>", "<script>天</script>"]),
    "markdown": ("{}", "\n\n", ["![天](a.png)", "[^天]", "`天地`", "<!--天-->", "<wbr>"]),
    "wiki": ("{}", "\n", ["{{a|天地}}", "<ref>天地</ref>", "<!--天-->", "[[Category:天]]"]),
    "docx": (
        DOCX,
        "</w:t></w:r></w:p><w:p><w:r><w:t>",
        [f"</w:t></w:r>{span}<w:r><w:t>" for span in IN_WORD],
    ),
    "csv": ("id,text\n1,{}\n", "\n2,", []),
    "tsv": ("id\ttext\n1\t{}\n", "\n2\t", []),
    "jsonl": ('{"text": "{}"}\n', "\\n", []),
}


@pytest.mark.parametrize("format", FRAMES)
def test_spans_that_are_not_text_change_no_mark(erratic_layout_model, format):
    model = pyseg.Segmenter(erratic_layout_model, "numba")
    frame, between, spans = FRAMES[format]
    for seed in range(40):
        rng = random.Random(seed)
        lines = [PASSAGE[rng.randrange(9) :][: rng.choice([5, 12, 12, 23])] for _ in range(5)]

        def written(chance, lines=lines, rng=rng):
            def after(character):
                return character + rng.choice(spans + AIDS) * (rng.random() < chance)

            return frame.replace("{}", between.join("".join(map(after, line)) for line in lines))

        clean, cluttered = written(0), written(0.2)
        expected = model.reading_copy(clean, as_=format)
        assert model.reading_copy(cluttered, as_=format) == expected != bare(expected), seed
        result = model.punctuate(cluttered, as_=format)
        assert all(result.count(span) == cluttered.count(span) for span in AIDS), seed
        assert bare(result) == cluttered, seed
        assert model.punctuate(result, as_=format) == result, seed
