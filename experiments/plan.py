"""Every model that the experiments train. Those that a table compares have the same time."""

from typing import Any, NamedTuple

# Which books to train on: a column of the corpus's manifest, and the value wanted there.
BOOKS = {
    "all": None,
    "histories": ("genre", "history"),
    "simplified": ("script", "simplified"),
    "later": ("era", "later"),
}
DAOZANG = "dev/daozang.txt"  # the text that punctuation is fine-tuned on
# The texts of Yu et al.'s tables 3 to 5.
HISTORY = "{split}/history.txt"
MIXED = "dev/cclue"
DAOIST = "{split}/daozang.txt"
TEXTS = (HISTORY, MIXED, DAOIST)
PUBLISHED_BERT = "bert-base-chinese"
VARIANTS = "{variants}"  # as `no_fold`, this stands for the corpus's woodblock forms

MINUTES = 5  # the default for a share of 1
LONG = 8  # the share of the two systems that Yu et al.'s main result compares
# At one width, BERT and the BiLSTM read about equally fast. With more time, both are wider.
NARROW = 128
WIDE = 192
SEEDS = (1, 2)  # besides 0
BRISK = 0.002  # a learning rate: minutes of pre-training leave little for a gentle one to protect

# A GPU trains Yu et al.'s systems alone, at a larger size.
GPU_MINUTES = 0.12
GPU_WIDTHS = {NARROW: 256, WIDE: 512}
GPU_BATCH_SIZE = 32_768


class System(NamedTuple):
    keywords: dict[str, Any]  # of `pyseg.train.train`
    share: float  # of --minutes
    books: str  # a key of BOOKS, or a file of the corpus
    init: str | None  # an earlier system, or PUBLISHED_BERT

    @property
    def options(self) -> str:
        """The keywords, as one would give them to `pyseg train`."""
        options = (f"--{name.replace('_', '-')} {value}" for name, value in self.keywords.items())
        return " ".join(option.strip() for option in options)

    def on_gpu(self) -> System:
        changes: dict[str, Any] = {"backend": "cupy"}
        if self.books in BOOKS:  # a single file is too small for large batches
            changes["batch_size"] = GPU_BATCH_SIZE
        if "width" in self.keywords:
            changes["width"] = GPU_WIDTHS[self.keywords["width"]]
        return self._replace(keywords=self.keywords | changes)


def _system(
    *, share: float = 1, books: str = "all", init: str | None = None, **keywords: Any
) -> System:
    return System(keywords, share, books, init)


YU = {
    # Their main result, with as much time as there is.
    "BERT_A6-long": _system(recipe="bert", width=WIDE, share=LONG),
    "R-CRF_A6-long": _system(recipe="bilstm-crf", width=WIDE, share=LONG),
    # Tables 3 to 5.
    "R-CRF_H": _system(recipe="bilstm-crf", tags="bi", width=NARROW, books="histories"),
    "R-CRF_A": _system(recipe="bilstm-crf", tags="bi", width=NARROW),
    "R-CRF_H6": _system(recipe="bilstm-crf", width=NARROW, books="histories"),
    "R-CRF_A6": _system(recipe="bilstm-crf", width=NARROW),
    "BERT_H6": _system(recipe="bert", width=NARROW, books="histories"),
    "BERT_A6": _system(recipe="bert", width=NARROW),
    # Table 6.
    "R-CRF_P": _system(tags="punctuation", share=0.1, books=DAOZANG, init="R-CRF_A6-long"),
    "BERT_P": _system(tags="punctuation", share=0.1, books=DAOZANG, init="BERT_A6-long"),
    # BERT's tags and heads.
    "BERT_A": _system(recipe="bert", tags="bi", width=NARROW),
    "BERT_A6+CRF": _system(recipe="bert-crf", width=NARROW),
    "BERT_A6+BiLSTM+CRF": _system(recipe="bert-bilstm-crf", width=NARROW),
    # Pre-training, and the same time without it.
    "pretrain_A": _system(recipe="bert-pretrain", width=NARROW),
    "BERT_A6-pretrained": _system(recipe="bert", rate=BRISK, init="pretrain_A"),
    "BERT_A6-double": _system(recipe="bert", width=NARROW, share=2),
    "R-CRF_A6-double": _system(recipe="bilstm-crf", width=NARROW, share=2),
}
# How much of a difference the seed alone makes.
RESEEDED = {
    name: [name, *(f"{name}-seed{seed}" for seed in SEEDS)] for name in ("BERT_A6", "R-CRF_A6")
}
for _name, _copies in RESEEDED.items():
    for _seed, _copy in zip(SEEDS, _copies[1:], strict=True):
        YU[_copy] = YU[_name]._replace(keywords=YU[_name].keywords | {"seed": _seed})

WANG = {
    "crf": _system(recipe="crf", share=4),
    "bigru": _system(recipe="bigru", share=4),
    "gru-lm": _system(recipe="gru-lm", share=4),
    "CLM6": _system(recipe="gru-lm", marks=6, share=4),
    "CLM1-one-script": _system(recipe="gru-lm", no_fold="", books="simplified", share=2),
    "CLM1-unfolded": _system(recipe="gru-lm", no_fold="", share=2),
    "CLM1-S": _system(recipe="gru-lm", share=2),
    "CLM1-J": _system(recipe="gru-lm", books="later", share=2),
    "CLM1-variants-apart": _system(recipe="gru-lm", no_fold=VARIANTS, share=2),
}

# Its held-out score, taken at each checkpoint, costs a minute.
BERT_BASE = _system(recipe="bert", tags="bi", checkpoint_seconds=600, share=12, init=PUBLISHED_BERT)

SYSTEMS = YU | WANG | {"BERT_base": BERT_BASE}
GPU_SYSTEMS = {name: system.on_gpu() for name, system in YU.items()}
