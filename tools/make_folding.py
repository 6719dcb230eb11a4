"""Rebuild pyseg/text/folding.txt: python tools/make_folding.py TSCharacters.txt variants.tsv

TSCharacters.txt is OpenCC's table from traditional to simplified characters. variants.tsv has a
header, then a woodblock form and its simplified character in the first two columns of each row.
"""

import sys
import unicodedata
from collections import defaultdict
from pathlib import Path

HEADER = """\
# Each line is a simplified character, then the forms that a model reads as that character.
# Made by tools/make_folding.py; NOTICE gives the sources.
"""


def rows(path: str) -> list[list[str]]:
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if line.strip() and not line.startswith("#")]


def main(opencc: str, variants: str) -> None:
    compatibility = map(
        chr, [*range(0x2F00, 0x2FD6), *range(0xF900, 0xFB00), *range(0x2F800, 0x2FA1E)]
    )
    fold = {form: unicodedata.normalize("NFKC", form) for form in compatibility}
    fold |= {row[0]: row[1] for row in rows(opencc) + rows(variants)[1:]}
    groups = defaultdict(list)
    for form in sorted(fold):
        chain = [form]
        while (folded := fold.get(chain[-1], chain[-1])) not in chain:
            chain.append(folded)
        # The end of the chain, or one member of the cycle that it ends in.
        root = min(chain[chain.index(folded) :])
        if root != form:
            groups[root].append(form)
    table = "".join(root + "".join(forms) + "\n" for root, forms in sorted(groups.items()))
    (Path(__file__).parents[1] / "pyseg/text/folding.txt").write_text(
        HEADER + table, encoding="utf-8"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
