"""Yu et al. (2019): tables 3 to 6, their remarks on heads and tags, and the sliding window."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from .lab import Lab
from .markdown import (
    BESIDE,
    MISSING,
    Finding,
    Published,
    f1,
    finding,
    findings,
    side_by_side,
    speeds,
    table,
)
from .plan import DAOIST, HISTORY, MIXED, TEXTS
from .records import Score

BERT = "BERT_A6-long"
LSTM = "R-CRF_A6-long"
GENRES = {HISTORY: "histories", MIXED: "mixed genres", DAOIST: "the Daoist canon"}
THEIRS: dict[str, tuple[Published, ...]] = {  # in the order of TEXTS
    "R-CRF_H": ((81.70, 76.51, 79.02), (78.62, 68.63, 73.29), (78.17, 67.79, 72.61)),
    "R-CRF_A": ((83.55, 77.43, 80.37), (86.79, 78.48, 82.42), (84.44, 74.04, 78.90)),
    "R-CRF_H6": ((82.37, 80.79, 81.57), (78.90, 75.26, 77.04), (77.48, 73.73, 75.56)),
    "R-CRF_A6": ((81.83, 83.44, 82.62), (85.83, 84.62, 85.22), (81.12, 79.68, 80.39)),
    "BERT_H6": ((88.49, 87.51, 87.99), (87.34, 82.08, 84.63), (85.68, 80.33, 82.92)),
    "BERT_A6": ((89.52, 90.42, 89.97), (92.32, 91.07, 91.67), (89.54, 87.99, 88.76)),
}
THEIRS |= {LSTM: THEIRS["R-CRF_A6"], BERT: THEIRS["BERT_A6"]}
THEIR_PUNCTUATION = {"R-CRF_P": (60.39, 56.26, 58.25), "BERT_P": (70.92, 69.88, 70.40)}
CURVES = {  # from the least time to the most
    "BERT": ("BERT_A6", "BERT_A6-double", BERT),
    "BiLSTM-CRF": ("R-CRF_A6", "R-CRF_A6-double", LSTM),
}


class Claim(NamedTuple):
    """That the first system beats the second, or else is `within` so much of it."""

    words: str
    first: str
    second: str
    gold: str = MIXED
    within: float | None = None


CLAIMS = (
    *(Claim(f"BERT beats the BiLSTM-CRF on {GENRES[gold]}", BERT, LSTM, gold) for gold in TEXTS),
    Claim("BERT on histories alone beats the B/I BiLSTM-CRF on everything", "BERT_H6", "R-CRF_A"),
    Claim("The mixed corpus helps BERT on mixed genres", "BERT_A6", "BERT_H6"),
    Claim("The mixed corpus helps BERT even on histories", "BERT_A6", "BERT_H6", HISTORY),
    Claim("It helps the BiLSTM-CRF on an unseen genre", "R-CRF_A6", "R-CRF_H6", DAOIST),
    Claim("Six tags help the BiLSTM-CRF", "R-CRF_A6", "R-CRF_A"),
    Claim("Six tags change BERT by less than 1", "BERT_A6", "BERT_A", within=1.0),
    Claim("A CRF changes BERT by less than 0.3", "BERT_A6+CRF", "BERT_A6", within=0.3),
    Claim("With a BiLSTM, by less than 0.05", "BERT_A6+BiLSTM+CRF", "BERT_A6", within=0.05),
    Claim("Pre-training helps, at equal fine-tuning", "BERT_A6-pretrained", "BERT_A6"),
    Claim("Pre-training helps, at equal time in all", "BERT_A6-pretrained", "BERT_A6-double"),
)


def _score(lab: Lab, name: str, gold: str, kind: str = "break") -> Score | None:
    return lab.score(name, gold, kind, protocol="pieces")


def _minutes(lab: Lab, name: str) -> str:
    training = lab.training(name)
    return f"{training.minutes:.3g}" if training else MISSING


def _on_each_text(lab: Lab, rows: dict[str, str], protocol: str = "pieces") -> str:
    """`rows` has a description for each system."""
    cells = (
        [words, _minutes(lab, name), *(f1(lab.score(name, t, protocol=protocol)) for t in TEXTS)]
        for name, words in rows.items()
    )
    return table(("system", "minutes", *GENRES.values()), cells)


def _beside(lab: Lab, theirs: dict[str, Published], gold: str, kind: str = "break") -> str:
    rows = (
        [
            *side_by_side(name, published, _score(lab, name, gold, kind)),
            f1(lab.score(name, gold, kind)),
            _minutes(lab, name),
        ]
        for name, published in theirs.items()
    )
    return table((*BESIDE, "on paragraphs", "minutes"), rows)


def _plot(lab: Lab, path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, gold in zip(figure.subplots(1, len(TEXTS)), TEXTS, strict=True):
        axes.set(title=GENRES[gold], xlabel="minutes of training", ylabel="F1", xscale="log")
        axes.minorticks_off()
        for label, names in CURVES.items():
            found = [(lab.training(name), _score(lab, name, gold)) for name in names]
            points = {run.minutes: score.f1 for run, score in found if run and score}
            axes.plot(list(points), list(points.values()), marker="o", label=label)
            axes.set_xticks(list(points), [f"{minutes:.3g}" for minutes in points])
    axes.legend()
    figure.savefig(path)


def _main_result(lab: Lab, plot: Path) -> Iterator[str]:
    yield "### BERT against the BiLSTM-CRF"
    if lab.training(BERT) and lab.training(LSTM):
        _plot(lab, plot)
        yield f"![F1 against training time, for both systems]({plot.name})"
    yield "Each point is a run of its own, from random weights. The longest are also wider."
    pairs = zip(*CURVES.values(), strict=True)
    yield _on_each_text(lab, {name: name for pair in pairs for name in pair})


def _tables(lab: Lab) -> Iterator[str]:
    yield (
        "In the tables below, a short run reads fewer characters than the histories alone have. So "
        "the mixed corpus gives it only other text, where it gave their models more."
    )
    for k, gold in enumerate(TEXTS):
        yield f"### Table {3 + k}: {GENRES[gold]} (`{gold.format(split=lab.split)}`)"
        yield _beside(lab, {name: theirs[k] for name, theirs in THEIRS.items()}, gold)
    yield "### Table 6: punctuation"
    yield (
        f"On `{lab.split}/daozang.txt`, after fine-tuning the two long runs with the 14 tags on "
        "`dev/daozang.txt`. They had 26 million characters for that, and we have 135,000. Their "
        "protocol scores the tag that opens a clause, and ours the mark that ends it."
    )
    yield _beside(lab, dict(THEIR_PUNCTUATION), DAOIST, "mark")


def _variants(lab: Lab) -> Iterator[str]:
    yield "### BERT's tags and heads"
    heads = {
        "BERT_A": "the tags B and I, as theirs has",
        "BERT_A6": "six tags",
        "BERT_A6+CRF": "and a CRF",
        "BERT_A6+BiLSTM+CRF": "and a BiLSTM before that",
    }
    yield _on_each_text(lab, heads)
    yield "### Pre-training"
    stages = {
        "pretrain_A": "masked pre-training alone, under a linear probe",
        "BERT_A6-pretrained": "that, and then fine-tuned for",
        "BERT_A6": "no pre-training",
        "BERT_A6-double": "no pre-training, and the time of both stages",
    }
    yield _on_each_text(lab, stages)
    yield (
        "Fine-tuning has a lower rate for the embeddings than a start from random weights has, and "
        "that may account for some of the difference."
    )
    if lab.training("BERT_base"):
        yield (
            "A published BERT has had far more pre-training, though on modern Chinese. It reads so "
            "slowly that it is given more time. These figures are on paragraphs."
        )
        yield _on_each_text(lab, {"BERT_base": "bert-base-chinese"}, protocol="paragraphs")


def _sliding_window(lab: Lab, found: list[Finding]) -> Iterator[str]:
    overlapping = lab.score(BERT, DAOIST)
    sliding = lab.score(BERT, DAOIST, sliding=2)
    yield "### The sliding window"
    yield f"{BERT} on the paragraphs of `{lab.split}/daozang.txt`, in windows of 64 characters."
    yield speeds(
        {
            "overlapping windows": overlapping,
            "sliding, keeping one clause": lab.score(BERT, DAOIST, sliding=1),
            "sliding, keeping two": sliding,
        }
    )
    claim = "The sliding window is within 0.5 of overlapping ones"
    found.append(finding(claim, sliding, overlapping, noise=0, within=0.5))


def section(lab: Lab, noise: float, plot: Path) -> Iterator[str]:
    found = [
        finding(words, _score(lab, first, gold), _score(lab, second, gold), noise, within)
        for words, first, second, gold, within in CLAIMS
    ]
    bert, lstm = (_score(lab, name, DAOIST, "mark") for name in ("BERT_P", "R-CRF_P"))
    found.append(finding("BERT punctuates better than the BiLSTM-CRF", bert, lstm, noise))

    yield "## Yu et al. (2019)"
    yield (
        "R-CRF is the BiLSTM-CRF. _H trains on histories alone, and _A on every genre but the "
        "Daoist canon. A 6 marks the six tags. Their BERT has the tags B and I, is 12×768, and is "
        "pre-trained on up to 370 million characters. Ours has four layers, and "
        "[departs from it](systems.md#yu-et-al) in other ways too."
    )
    yield (
        "Figures follow their protocol unless they are said to be on paragraphs. They test on "
        "pieces of at most 64 characters, cut at true breaks, and count the break at each piece's "
        "edge. That gives away about twice as many breaks as whole paragraphs do."
    )
    yield from _main_result(lab, plot)
    yield from _tables(lab)
    yield from _variants(lab)
    yield from _sliding_window(lab, found)
    yield "### Their findings"
    yield findings(found)
