"""Every figure of the model card's development tables: python tools/score_model.py CORPUS [MODEL]

CORPUS has a folder dev/, with the texts that docs/model.md describes. Each line of the output is
a JSON object. --only picks tables by name.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pyseg
from pyseg import Segmenter
from pyseg.files import list_files, read_text
from pyseg.inference.evaluate import compare, confidence, scores, tally
from pyseg.text.characters import MARKS
from pyseg.text.gaps import Gaps

Row = dict[str, object]

NINE: tuple[str, ...] = ("commentary", "gazetteer", "memorials", "collected", "medicine")
NINE += ("buddhist", "daozang", "woodblock", "wenji")
HONORIFIC = "(?=[皇聖勅詔旨御上])"
QUATRAIN = re.compile(r"(?m)^(?:\w{5}，\w{5}。){2}|^(?:\w{7}，\w{7}。){2}")
PROSE_SAMPLE = 40_000  # characters
LONE_SENTENCES = 500


def books(model: Segmenter, corpus: Path) -> Iterator[Row]:
    rows = {}
    for name in ("cclue", "history", "yuewei", *NINE):
        path = corpus / "dev" / (name if name == "cclue" else f"{name}.txt")
        texts = map(read_text, list_files(path)[0])
        found = tally((part for text in texts for part in compare(model, text)), model.model.pairs)
        result = scores(found)
        kinds = ("break", "mark", "quotation", "title")
        rows[name] = {kind: round(result[kind]["f1"], 2) for kind in kinds if result[kind]["gold"]}
        trust = {key: round(value, 4) for key, value in confidence(found).items()}
        yield {"text": name, **rows[name], **trust}
    means = {kind: np.mean([rows[name][kind] for name in NINE]) for kind in ("break", "mark")}
    yield {"text": "mean of nine"} | {kind: round(mean, 2) for kind, mean in means.items()}


def retyping(model: Segmenter, corpus: Path) -> Iterator[Row]:
    """Every mark is turned into 。, and the pairs are taken out. How many marks come back?"""
    shares = {}
    for name in ("memorials", "collected", "woodblock"):
        text = re.sub("[“”‘’「」『』《》]", "", read_text(corpus / "dev" / f"{name}.txt"))
        old = re.sub(f"[{''.join(MARKS)}]", "。", text)
        gold = Gaps(text).labels
        ours = Gaps(model.punctuate(old, existing="retype", pairs="none")).labels
        shares[name] = round(100 * float((ours == gold)[gold > 0].mean()), 2)
    yield shares | {"mean": round(np.mean(list(shares.values())), 2)}


def lone_lines(model: Segmenter, corpus: Path) -> Iterator[Row]:
    """The percentage of headings, one-clause sentences and lines of verse that get a final mark."""
    headings = read_text(corpus / "dev" / "headings.txt").splitlines()
    text = "".join(map(read_text, list_files(corpus / "dev" / "cclue")[0]))
    sentences = re.findall("(?<=。)([\u4e00-\u9fff]{2,12})。", text)
    sentences = sentences[:: len(sentences) // LONE_SENTENCES][:LONE_SENTENCES]
    quatrains = QUATRAIN.findall(read_text(corpus / "dev" / "collected.txt"))
    texts = {
        "headings": headings,
        "sentences": sentences,
        "headings in a table of contents": ["\n".join(headings)],
        "quatrains, a verse to a line": [re.sub("[，。]", "\n", poem) for poem in quatrains],
    }
    for name, given in texts.items():
        lines = "\n".join(model.punctuate_all(given)).split()
        marked = [Gaps(line).labels[-1:].any() for line in lines]
        yield {"lines": name, "with a final mark": round(100 * float(np.mean(marked)), 1)}


def _in_columns(text: str, widths: list[int], rng: np.random.Generator) -> list[str]:
    lines = []
    while text:
        width = rng.choice(widths)
        lines.append(text[:width])
        text = text[width:]
    return lines


def layouts(model: Segmenter, corpus: Path) -> Iterator[Row]:
    """The break F1 of the same prose, set out in several ways."""
    gold = Gaps(read_text(corpus / "dev" / "woodblock.txt")[:PROSE_SAMPLE].rpartition("\n")[0])
    paragraphs = gold.passages()
    raised = [piece for text in paragraphs for piece in re.split(HONORIFIC, text)]
    rng = np.random.default_rng(0)

    def page(pieces: list[str], widths: list[int], line_end: str = "\n") -> str:
        return line_end.join(line for piece in pieces for line in _in_columns(piece, widths, rng))

    pages = {
        "a paragraph to a line": "\n\n".join(paragraphs),
        "columns of 21": page(paragraphs, [21]),
        "columns of 18 to 22": page(paragraphs, [18, 19, 20, 21, 22]),
        "columns of 110": page(paragraphs, [110]),
        "double spaced": page(paragraphs, [21], "\n\n"),
        "raised lines": page(raised, [21]),
    }
    wanted = gold.labels > 0
    for name, text in pages.items():
        found = Gaps(model.punctuate(text)).labels > 0
        f1 = 200 * (found & wanted).sum() / (found.sum() + wanted.sum())
        yield {"layout": name, "break": round(float(f1), 2)}


TABLES = {table.__name__: table for table in (books, retyping, lone_lines, layouts)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("model", nargs="?", default="default")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    args = parser.parse_args()
    segmenter = pyseg.load(args.model, backend="numba")
    for table_name in args.only:
        for row in TABLES[table_name](segmenter, args.corpus):
            print(json.dumps(row, ensure_ascii=False), flush=True)
