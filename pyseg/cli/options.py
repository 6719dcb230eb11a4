"""The command line: its options, and how it fails."""

import argparse
import codecs
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import set_threads
from ..backends import BACKENDS, PRECISIONS
from ..documents.plain import LINES
from ..errors import PysegError, explain
from ..inference.segmenter import EXISTING
from ..text.pairs import STYLES
from ..text.tags import SCHEMES
from . import commands


def _above(bound: int, kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not bound < kind(text) < float("inf"):
            raise argparse.ArgumentTypeError(f"must be above {bound}, not {text}")
        return kind(text)

    return number


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(
            f"unknown encoding {name!r}; try utf-8, gb18030, big5 or utf-16"
        ) from None
    return "utf-8" if codecs.lookup(name).name == "utf-8-sig" else name  # a BOM is kept as it is


def _character(text: str) -> str:
    if len(text) != 1:
        raise argparse.ArgumentTypeError(f"must be one character, not {text!r}")
    return text


def _output(text: str) -> str | None:
    """As text, since a Path would drop the / that ends a folder's name."""
    return None if text == "-" else text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pyseg", description="Sentence breaks and punctuation for Classical Chinese."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, action: Callable[[argparse.Namespace], int], summary: str
    ) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(name, help=summary, description=summary)
        sub.set_defaults(action=action, command=name)
        sub.add_argument("--backend", choices=BACKENDS, default="auto")
        sub.add_argument("--precision", choices=("auto", *PRECISIONS), default="auto")
        sub.add_argument("--threads", type=_above(0, int), metavar="N", help="default: every core")
        sub.add_argument(
            "--encoding", type=_encoding, default="utf-8", metavar="E", help="default: utf-8"
        )
        return sub

    punctuate = command(
        "punctuate", commands.punctuate, "Insert ，。？！、：；, quotation marks and 《》."
    )
    segment = command("segment", commands.segment, "Mark the breaks only, all with the same sign.")
    evaluate = command("eval", commands.evaluate, "Score a model against punctuated text.")
    train = command(
        "train", commands.train, "Train a model. With no options, a toy, as a demonstration."
    )

    for sub in (punctuate, segment, evaluate):
        sub.add_argument(
            "--model",
            default="default",
            metavar="M",
            help="a model's folder; default: the shipped model",
        )
        sub.add_argument(
            "--threshold", type=float, metavar="P", help="higher gives fewer and surer breaks"
        )
        sub.add_argument(
            "--lines", choices=LINES, default="auto", help="whether text runs on over line ends"
        )
    for sub, formats in ((punctuate, ("text", "json", "html")), (segment, ("text", "json"))):
        sub.add_argument(
            "inputs", nargs="*", type=Path, metavar="FILE|DIR", help="default: standard input"
        )
        sub.add_argument(
            "-o", "--out", type=_output, help="a file or a folder; default: standard output"
        )
        sub.add_argument("--format", choices=formats, default="text")
        sub.add_argument("--reflow", action="store_true", help="write each paragraph on one line")
        sub.add_argument(
            "--overwrite", action="store_true", help="let -o replace inputs and earlier results"
        )
    punctuate.add_argument(
        "--pairs", choices=STYLES, default="auto", help="“”, 「」, or no pairs at all"
    )
    punctuate.add_argument(
        "--existing", choices=EXISTING, default="keep", help="what to do with old marks"
    )
    segment.add_argument(
        "--separator", type=_character, default="。", metavar="C", help="default: 。"
    )
    segment.set_defaults(pairs="none", existing="keep")
    evaluate.add_argument(
        "gold", nargs="+", type=Path, metavar="GOLD", help="punctuated files or folders"
    )
    report = evaluate.add_mutually_exclusive_group()
    report.add_argument("--json", action="store_true", help="print the scores as JSON")
    report.add_argument(
        "--diff", action="store_true", help="list the gaps where the model disagrees"
    )

    train.add_argument("--corpus", nargs="+", action="extend", type=Path, default=[], metavar="PATH",
                       help="punctuated text or TEI files, or folders of them")  # fmt: skip
    train.add_argument(
        "--out", type=Path, metavar="DIR", help="the folder for the model and its checkpoint"
    )
    train.add_argument("--recipe", metavar="NAME", help="default, large, toy, bert-pretrain, bert, bert-crf, "
                       "bert-bilstm-crf, bilstm-crf, bigru, gru-lm or crf")  # fmt: skip
    train.add_argument(
        "--init", metavar="M", help="fine-tune this model, or this Hugging Face BERT folder"
    )
    length = train.add_mutually_exclusive_group()
    length.add_argument(
        "--steps", type=_above(0, int), metavar="N", help="default: a pass; more if that is few"
    )
    length.add_argument("--minutes", type=_above(0, float), metavar="M")
    existing = train.add_mutually_exclusive_group()
    existing.add_argument(
        "--resume", action="store_true", help="go on from the checkpoint in --out"
    )
    existing.add_argument("--overwrite", action="store_true", help="replace the model in --out")
    train.add_argument("--seed", type=_above(-1, int), default=0)
    train.add_argument(
        "--rate", type=_above(0, float), help="the peak learning rate, in place of the recipe's"
    )
    train.add_argument(
        "--checkpoint-seconds", type=_above(0, float), default=120, metavar="S", help="default: 120"
    )
    _add_system_options(train)
    return parser


def _add_system_options(train: argparse.ArgumentParser) -> None:
    system = train.add_argument_group("changes to the recipe")
    system.add_argument("--tags", choices=SCHEMES, help="a tagger's scheme")
    system.add_argument("--layers", type=_above(0, int), metavar="N")
    system.add_argument("--width", type=_above(0, int), metavar="N")
    system.add_argument(
        "--marks", type=int, choices=(1, 6), help="how many a language model tells apart"
    )
    system.add_argument(
        "--classes", type=_above(0, int), metavar="N", help="of a language model's softmax"
    )
    system.add_argument("--no-fold", nargs="?", const="", metavar="FORMS",
                        help="give these forms of characters, or all, ids of their own")  # fmt: skip
    decoding = train.add_argument_group(
        "decoding, which --resume can change in a finished model too"
    )
    decoding.add_argument(
        "--sliding", type=_above(-1, int), metavar="N", help="clauses kept from a window"
    )
    decoding.add_argument(
        "--beam", type=_above(-1, int), metavar="W", help="0 decodes tags exactly"
    )
    decoding.add_argument(
        "--length-penalty", type=float, metavar="L", help="the bonus for each mark"
    )
    decoding.add_argument("--combine", metavar="M", help="a tagger for a language model to consult")
    decoding.add_argument("--combine-weight", type=_above(0, float), metavar="X", help="default: 1")


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if args.threads:
        set_threads(args.threads)
    try:
        return args.action(args)
    except (
        BrokenPipeError
    ):  # as under `| head`. Python would report it again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt as stop:
        print(f"pyseg: {str(stop) or 'interrupted'}", file=sys.stderr)
        return 130
    except (PysegError, OSError) as error:
        print(explain(error), file=sys.stderr)
        return 1
