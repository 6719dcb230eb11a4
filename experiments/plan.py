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
PUBLISHED_BERT = "bert-base-chinese"
SMALL = 128  # the width of a BERT that is about the BiLSTM's size, and reads about as fast
BRISK = 0.002  # a learning rate: minutes of pre-training leave little for a gentle one to protect
VARIANTS = "{variants}"  # as `no_fold`, this stands for the corpus's woodblock forms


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


def _system(
    *, share: float = 0.5, books: str = "all", init: str | None = None, **keywords: Any
) -> System:
    return System(keywords, share, books, init)


SYSTEMS = {
    # Each paper's systems as their recipes stand.
    "crf": _system(recipe="crf", share=1),
    "bigru": _system(recipe="bigru", share=1),
    "bilstm-crf": _system(recipe="bilstm-crf", share=1.5),
    "gru-lm": _system(recipe="gru-lm", share=1),
    # Yu et al. (2019)
    "R-CRF_H": _system(recipe="bilstm-crf", tags="bi", books="histories"),
    "R-CRF_A": _system(recipe="bilstm-crf", tags="bi"),
    "R-CRF_H6": _system(recipe="bilstm-crf", books="histories"),
    "R-CRF_A6": _system(recipe="bilstm-crf"),
    "pretrain_H": _system(recipe="bert-pretrain", width=SMALL, books="histories"),
    "pretrain_A": _system(recipe="bert-pretrain", width=SMALL),
    "BERT_H": _system(recipe="bert", rate=BRISK, books="histories", init="pretrain_H"),
    "BERT_A": _system(recipe="bert", rate=BRISK, init="pretrain_A"),
    "BERT_A6": _system(recipe="bert", tags="six", rate=BRISK, init="pretrain_A"),
    "BERT_A+CRF": _system(recipe="bert-crf", rate=BRISK, init="pretrain_A"),
    "BERT_A+BiLSTM+CRF": _system(recipe="bert-bilstm-crf", rate=BRISK, init="pretrain_A"),
    "R-CRF_P": _system(tags="punctuation", share=0.02, books=DAOZANG, init="R-CRF_A6"),
    "BERT_P": _system(tags="punctuation", share=0.02, books=DAOZANG, init="BERT_A"),
    # Wang et al. (2016)
    "CLM6": _system(recipe="gru-lm", marks=6, share=1),
    "CLM1-one-script": _system(recipe="gru-lm", no_fold="", books="simplified"),
    "CLM1-unfolded": _system(recipe="gru-lm", no_fold=""),
    "CLM1-S": _system(recipe="gru-lm"),
    "CLM1-J": _system(recipe="gru-lm", books="later"),
    "CLM1-variants-apart": _system(recipe="gru-lm", no_fold=VARIANTS),
    # Its held-out score, taken at each checkpoint, costs a minute.
    "BERT_base": _system(recipe="bert", checkpoint_seconds=600, share=3, init=PUBLISHED_BERT),
}
