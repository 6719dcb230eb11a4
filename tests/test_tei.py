"""TEI XML."""

import pytest
from conftest import bare

import pyseg
from pyseg.documents import reader

FRAME = """\ufeff<?xml version="1.0" encoding="UTF-8"?>\r
<!DOCTYPE TEI [<!ENTITY odd "盡">]>
<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><title>白日依山盡黃河入海流</title></teiHeader>
<text><body n="白日依山盡黃河 > 入海流"><!-- 白日依山盡黃河入海流 -->{}</body></text></TEI>"""
BODIES = [
    "<head>始計第一</head><lg><l>白日依山盡，黃河入海流。</l><l>欲窮千里目，更上一層樓。</l></lg>",
    "<p>\r\n  <seg>白日<lb/>依山\r\n<pb n='1'/></seg>\n"
    "<seg><space n='　'/>盡，黃河入海流。</seg></p>",
    "<p><name>子</name>曰：「《<title><hi>詩</hi></title>》三<hi>百，一言</hi>以蔽之，曰『<q>思無邪</q>』。」</p>",
    "<p>白日依<note><p>一作邪，</p><p>非是。</p></note>山盡，<fw>孫子曰兵者</fw>黃河入海流。</p>",
    "<p>白日依山<choice>\n<sic>近</sic>\n<corr>盡</corr>\n<reg>近</reg></choice>，黃河入海流。</p>",
    "<p>白日依山<app><lem>盡</lem><rdg>近</rdg></app>，黃河入海&#x6D41;。</p>",
    "<p>白日<![CDATA[依山盡，黃河]]>入海流。</p>",
    "<p>白日<seg type='comm'>一作</seg>\n<seg type='comm'>邪，非是。</seg>依山盡，黃河入海流。</p>",
    "<p>白日<c n='('/>一作邪，非是。<c n=')'/>依山盡，黃河入海流。</p>",
    "<x:p xmlns:x='urn:x'>白日依山盡，黃河入海流。</x:p>" * 3000,
]


@pytest.mark.parametrize("body", BODIES, ids=range(len(BODIES)))
def test_marks_go_into_the_body_across_inline_elements(oracle, body):
    expected = FRAME.format(body)
    assert oracle.punctuate(bare(expected)) == expected
    assert oracle.punctuate(expected) == expected


@pytest.mark.parametrize("mark", ["<c n='；'/>", '<c n=","></c>', "<pc>，</pc>"])
def test_a_mark_in_an_element_counts_as_there(oracle, mark):
    text = f"<text><body><p n='白日依山盡黃河'>白日依山盡{mark}黃河入海流</p></body></text>"
    assert oracle.punctuate(text) == text.replace("流</p>", "流。</p>")


def test_entities_and_glyphs_are_one_character_and_are_not_resolved(oracle, tmp_path):
    (tmp_path / "secret.txt").write_text("欲窮千里目", encoding="utf-8")
    text = FRAME.format("<p>白&odd;日&secret;依<g ref='#a'>山山</g>&amp;</p>")
    text = text.replace("]>", f'<!ENTITY secret SYSTEM "{(tmp_path / "secret.txt").as_uri()}">]>')
    assert bare(oracle.punctuate(text)) == text
    assert oracle.labeller.seen == ["白\ufffd日\ufffd依\ufffd"]


LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f'<!DOCTYPE TEI [<!ENTITY e0 "哈">{LAUGHS}]><TEI n="&e11;"><body>&e11;</body></TEI>',
            "entity bomb",
        ),
        ("<TEI><body>\n<p>白日</body></TEI>", "not well formed .*line 2"),
        ("<TEI>" + "<a>" * 999 + "</a>" * 999 + "</TEI>", "deep"),
        (
            '<?xml version="1.0" encoding="us-ascii"?><TEI><body>白</body></TEI>',
            "cannot hold marks",
        ),
        ("<TEI><body>" + "白" * 20_000 + "</body></TEI>", "20,000 characters at most"),
    ],
    ids=range(5),
)
def test_bad_xml_is_refused(oracle, monkeypatch, text, message):
    monkeypatch.setattr(reader, "LONGEST", 20_000)
    with pytest.raises(pyseg.PysegError, match=message):
        oracle.punctuate(text)
