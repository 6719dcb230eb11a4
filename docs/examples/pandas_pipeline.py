"""Punctuate a column of a table, then count clauses and list the gaps that deserve a second look.

pip install pandas
python docs/examples/pandas_pipeline.py            on three built-in rows
python docs/examples/pandas_pipeline.py FILE.csv   on a table with the columns book and text
"""

import sys

import pandas as pd

import pyseg

ROWS = [
    ("Analects", "子曰學而時習之不亦說乎有朋自遠方來不亦樂乎"),
    ("Analects", "子曰溫故而知新可以為師矣"),
    ("Zhuangzi", "北冥有魚其名為鯤鯤之大不知其幾千里也"),
]
CONTEXT = 4  # characters that are shown on each side of a gap


def gap_table(model: pyseg.Segmenter, texts: pd.Series) -> pd.DataFrame:
    """A row for each gap. Its `row` is the label of its text in `texts`."""
    records = []
    for row, text in texts.items():
        for gap in model.predict(text):
            before = text[: gap.offset][-CONTEXT:]
            after = text[gap.offset :][:CONTEXT]
            records.append((row, f"{before}|{after}", gap.mark, gap.probability))
    return pd.DataFrame(records, columns=["row", "context", "mark", "probability"])


def main() -> None:
    if len(sys.argv) > 1:
        table = pd.read_csv(sys.argv[1], dtype=str, keep_default_na=False)  # an empty cell is ""
    else:
        table = pd.DataFrame(ROWS, columns=["book", "text"])

    # Load the model once. `punctuate_all` lets short texts share batches, which `apply` would not.
    model = pyseg.load()
    table["punctuated"] = list(model.punctuate_all(table["text"]))
    print(table[["book", "punctuated"]].to_string(index=False))

    gaps = gap_table(model, table["text"]).join(table["book"], on="row")
    gaps["is_break"] = gaps["mark"] != ""
    books = gaps.groupby("book")["is_break"].agg(characters="size", clauses="sum")
    books["mean clause"] = books["characters"] / books["clauses"]
    print(f"\n{books.round(1).to_string()}")

    # The model is least sure where the probability of a break is nearest to a half.
    gaps["certainty"] = (gaps["probability"] - 0.5).abs()
    doubts = gaps.nsmallest(3, "certainty")[["book", "context", "probability"]]
    print(f"\n{doubts.round(2).to_string(index=False)}")


if __name__ == "__main__":
    main()
