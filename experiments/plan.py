"""Every model that the experiments train. Those that a table compares have the same time."""

from typing import NamedTuple

# Which books to train on: a column of the corpus's manifest, and the value wanted there.
BOOKS = {
    "all": None,
    "histories": ("genre", "history"),
    "simplified": ("script", "simplified"),
    "later": ("era", "later"),
}
DAOZANG = "dev/daozang.txt"  # the text that punctuation is fine-tuned on
PUBLISHED_BERT = "bert-base-chinese"
SMALL = (
    "--width 128"  # a BERT of about the BiLSTM's size, which reads about as much in the same time
)
BRISK = "--rate 0.002"  # minutes of pre-training leave little for a gentle rate to protect


class System(NamedTuple):
    options: str  # of `pyseg train`, in which {variants} stands for the corpus's woodblock forms
    share: float = 0.5  # of --minutes
    books: str = "all"  # a key of BOOKS, or a file of the corpus
    init: str | None = None  # an earlier system, or PUBLISHED_BERT


SYSTEMS = {
    # Each paper's systems as their recipes stand.
    "crf": System("--recipe crf", 1),
    "bigru": System("--recipe bigru", 1),
    "bilstm-crf": System("--recipe bilstm-crf", 1.5),
    "gru-lm": System("--recipe gru-lm", 1),
    # Yu et al.
    "R-CRF_H": System("--recipe bilstm-crf --tags bi", books="histories"),
    "R-CRF_A": System("--recipe bilstm-crf --tags bi"),
    "R-CRF_H6": System("--recipe bilstm-crf", books="histories"),
    "R-CRF_A6": System("--recipe bilstm-crf"),
    "pretrain_H": System(f"--recipe bert-pretrain {SMALL}", books="histories"),
    "pretrain_A": System(f"--recipe bert-pretrain {SMALL}"),
    "BERT_H": System(f"--recipe bert {BRISK}", books="histories", init="pretrain_H"),
    "BERT_A": System(f"--recipe bert {BRISK}", init="pretrain_A"),
    "BERT_A6": System(f"--recipe bert --tags six {BRISK}", init="pretrain_A"),
    "BERT_A+CRF": System(f"--recipe bert-crf {BRISK}", init="pretrain_A"),
    "BERT_A+BiLSTM+CRF": System(f"--recipe bert-bilstm-crf {BRISK}", init="pretrain_A"),
    "R-CRF_P": System("--tags punctuation", 0.02, DAOZANG, init="R-CRF_A6"),
    "BERT_P": System("--tags punctuation", 0.02, DAOZANG, init="BERT_A"),
    # Wang et al.
    "CLM6": System("--recipe gru-lm --marks 6", 1),
    "CLM1-one-script": System("--recipe gru-lm --no-fold", books="simplified"),
    "CLM1-unfolded": System("--recipe gru-lm --no-fold"),
    "CLM1-S": System("--recipe gru-lm"),
    "CLM1-J": System("--recipe gru-lm", books="later"),
    "CLM1-variants-apart": System("--recipe gru-lm --no-fold {variants}"),
    # Its held-out score, taken at each checkpoint, costs a minute.
    "BERT_base": System("--recipe bert --checkpoint-seconds 600", 3, init=PUBLISHED_BERT),
}
