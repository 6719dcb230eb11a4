"""Yu et al. (2019): tables 3 to 6, their remarks on heads and tags, and the sliding window."""

from collections.abc import Iterator

from .lab import Lab
from .markdown import Published, beside, f1, finding, findings, speeds, table

HISTORY, MIXED, DAOZANG = "{split}/history.txt", "dev/cclue", "{split}/daozang.txt"
TITLES = {
    HISTORY: "Table 3: histories",
    MIXED: "Table 4: mixed genres",
    DAOZANG: "Table 5: the Daoist canon, which no model has trained on",
}
PUBLISHED: dict[str, tuple[Published, ...]] = {  # in the order of TITLES
    "R-CRF_H": ((81.70, 76.51, 79.02), (78.62, 68.63, 73.29), (78.17, 67.79, 72.61)),
    "R-CRF_A": ((83.55, 77.43, 80.37), (86.79, 78.48, 82.42), (84.44, 74.04, 78.90)),
    "R-CRF_H6": ((82.37, 80.79, 81.57), (78.90, 75.26, 77.04), (77.48, 73.73, 75.56)),
    "R-CRF_A6": ((81.83, 83.44, 82.62), (85.83, 84.62, 85.22), (81.12, 79.68, 80.39)),
    "BERT_H": ((88.49, 87.51, 87.99), (87.34, 82.08, 84.63), (85.68, 80.33, 82.92)),
    "BERT_A": ((89.52, 90.42, 89.97), (92.32, 91.07, 91.67), (89.54, 87.99, 88.76)),
    "BERT_base": (None, None, None),
}
PUNCTUATION = {"R-CRF_P": (60.39, 56.26, 58.25), "BERT_P": (70.92, 69.88, 70.40)}
HEADS = ("pretrain_A", "BERT_A", "BERT_A+CRF", "BERT_A+BiLSTM+CRF", "BERT_A6")
CLAIMS = (  # and the two systems, the text, and how close they are said to be
    ("BERT beats the BiLSTM-CRF on histories", "BERT_A", "R-CRF_A6", HISTORY, None),
    ("BERT beats the BiLSTM-CRF on mixed genres", "BERT_A", "R-CRF_A6", MIXED, None),
    ("BERT beats the BiLSTM-CRF on an unseen genre", "BERT_A", "R-CRF_A6", DAOZANG, None),
    ("So does a published BERT, which they did not try", "BERT_base", "R-CRF_A6", DAOZANG, None),
    (
        "BERT on histories alone beats the B/I BiLSTM-CRF on everything",
        "BERT_H",
        "R-CRF_A",
        MIXED,
        None,
    ),
    ("The mixed corpus helps BERT on mixed genres", "BERT_A", "BERT_H", MIXED, None),
    ("The mixed corpus helps BERT even on histories", "BERT_A", "BERT_H", HISTORY, None),
    (
        "The mixed corpus helps the BiLSTM-CRF on an unseen genre",
        "R-CRF_A6",
        "R-CRF_H6",
        DAOZANG,
        None,
    ),
    ("Six tags help the BiLSTM-CRF", "R-CRF_A6", "R-CRF_A", MIXED, None),
    ("Six tags change BERT by less than 1", "BERT_A6", "BERT_A", MIXED, 1.0),
    ("A CRF changes BERT by less than 0.3", "BERT_A+CRF", "BERT_A", MIXED, 0.3),
    (
        "A BiLSTM and a CRF change BERT by less than 0.05",
        "BERT_A+BiLSTM+CRF",
        "BERT_A",
        MIXED,
        0.05,
    ),
)


def section(lab: Lab) -> Iterator[str]:
    yield "## Yu et al. (2019)"
    yield (
        "_H trains on histories alone and _A on every genre; 6 marks the six tags. Their BERT is "
        "12×768, and their corpora have 150 and 370 million characters. Ours is 4×128, about the "
        "BiLSTM's size, and is pre-trained for only as long as it is fine-tuned. BERT_base is "
        "bert-base-chinese, fine-tuned."
    )
    for k, (gold, title) in enumerate(TITLES.items()):
        yield f"### {title} (`{gold.format(split=lab.split)}`)"
        yield beside((name, theirs[k], lab.score(name, gold)) for name, theirs in PUBLISHED.items())
    marks = {name: lab.score(name, DAOZANG, "mark") for name in PUNCTUATION}
    yield "### Table 6: punctuation"
    yield (
        f"Mark F1 on `{lab.split}/daozang.txt`, after fine-tuning with the 14 tags on "
        "`dev/daozang.txt`."
    )
    yield beside((name, theirs, marks[name]) for name, theirs in PUNCTUATION.items())
    yield "### BERT's heads and tags"
    yield (
        f"On `{MIXED}`. pretrain_A is a linear head on the encoder before any fine-tuning. "
        "BERT_A6's head is for new tags, so it also learns at ten times the rate."
    )
    yield table(("system", "F1"), ((name, f1(lab.score(name, MIXED))) for name in HEADS))
    overlapping, sliding = lab.score("BERT_A", DAOZANG), lab.score("BERT_A", DAOZANG, sliding=2)
    windows = {
        "overlapping windows": overlapping,
        "sliding, keeping one clause": lab.score("BERT_A", DAOZANG, sliding=1),
        "sliding, keeping two": sliding,
    }
    yield "### The sliding window"
    yield f"BERT_A on `{lab.split}/daozang.txt`, with windows of 64 characters."
    yield speeds(windows)
    yield "### Their findings"
    found = [
        finding(claim, lab.score(a, gold), lab.score(b, gold), within)
        for claim, a, b, gold, within in CLAIMS
    ]
    found += [
        finding("BERT punctuates better than the BiLSTM-CRF", marks["BERT_P"], marks["R-CRF_P"]),
        finding("The sliding window is within 0.5 of overlapping ones", sliding, overlapping, 0.5),
    ]
    yield findings(found)
