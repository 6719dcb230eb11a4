"""The commands and their options. docs/commands.md and docs/training.md explain each."""

import codecs
import math
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from ..backends import BACKENDS, PRECISIONS
from ..documents.passages import LINES
from ..documents.reader import FORMATS
from ..files import descriptor_named
from ..inference.placing import STYLES
from ..inference.segmenter import EXISTING
from ..models.registry import RECIPES
from ..text.tags import SCHEMES
from . import commands

DISTRIBUTION = "pyseg-guwen"
STANDARD_OUTPUT = 1  # its file descriptor


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="pyseg", description="Sentence breaks and punctuation for Classical Chinese."
    )
    parser.add_argument(
        "--version", action=_PrintVersion, nargs=0, default=SUPPRESS, help="print the version"
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: Callable[[Namespace], int], summary: str) -> ArgumentParser:
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(action=action, command=name)
        _add_common_options(subparser, runs_model=name != "compare")
        return subparser

    summary = "Insert ，。？！、：；, quotation marks and 《》."
    _add_punctuate_options(command("punctuate", commands.punctuate, summary))
    summary = "Mark the breaks only, all with the same sign."
    _add_segment_options(command("segment", commands.segment, summary))
    summary = "Score a model against punctuated text."
    _add_eval_options(command("eval", commands.evaluate, summary))
    summary = "Score and list the differences between two punctuations of one text."
    _add_compare_options(command("compare", commands.compare_files, summary))
    summary = "Train a model. With no options, a toy, as a demonstration."
    _add_train_options(command("train", commands.train, summary))
    return parser


# Options that several commands share


def _add_common_options(parser: ArgumentParser, runs_model: bool) -> None:
    add = parser.add_argument
    parser.set_defaults(threads=None)
    if runs_model:
        add("--backend", choices=BACKENDS, default="auto")
        add("--precision", choices=("auto", *PRECISIONS), default="auto")
        add("--threads", type=_positive_int, metavar="N", help="default: every core")
    add("--encoding", type=_encoding, default="auto", metavar="E", help="default: detected")


def _add_format_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--as", dest="as_", choices=FORMATS, help="default: by the suffix, and then the content")
    add("--column", action="append", default=[], metavar="NAME", help="of a table or of records")


def _add_model_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="default", metavar="M", help="a folder; default: the shipped model")
    add("--threshold", type=float, metavar="P", help="higher gives fewer and surer breaks")
    _add_format_options(parser)
    add("--lines", choices=LINES, default="auto", help="whether text runs on over line ends")


def _add_file_options(parser: ArgumentParser, formats: tuple[str, ...]) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", type=Path, metavar="FILE|DIR", help="default: standard input")
    add("-o", "--out", type=_output, help="a file or a folder; default: standard output")
    add("--format", choices=formats, default="text")
    add("--reflow", action="store_true", help="write each paragraph on one line")
    add(
        "--from",
        dest="from_",
        nargs="+",
        action="extend",
        type=Path,
        default=[],
        metavar="EDITION",
        help="punctuated files or folders to carry marks over from",
    )
    add("--words", type=Path, metavar="FILE", help="words to keep whole, and 《titles》 to mark")
    add("--overwrite", action="store_true", help="let -o replace any file, even an input")


# Each command's options


def _add_punctuate_options(parser: ArgumentParser) -> None:
    _add_model_options(parser)
    _add_file_options(parser, formats=("text", "reading", "json", "html"))
    add = parser.add_argument
    add("--pairs", choices=STYLES, default="auto", help="“”, 「」, or no pairs at all")
    add("--existing", choices=EXISTING, default="keep", help="what to do with old marks")


def _add_segment_options(parser: ArgumentParser) -> None:
    _add_model_options(parser)
    _add_file_options(parser, formats=("text", "json"))
    add = parser.add_argument
    add("--separator", type=_character, default="。", metavar="C", help="default: 。")
    parser.set_defaults(pairs="none", existing="keep")


def _add_eval_options(parser: ArgumentParser) -> None:
    _add_model_options(parser)
    add = parser.add_argument
    add("gold", nargs="+", type=Path, metavar="GOLD", help="punctuated files or folders")
    _add_report_options(parser)


def _add_compare_options(parser: ArgumentParser) -> None:
    _add_format_options(parser)
    parser.add_argument("a", type=Path, metavar="A", help="the text that counts as right")
    parser.add_argument("b", type=Path, metavar="B")
    _add_report_options(parser)


def _add_report_options(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print the scores as JSON")
    add("--diff", action="store_true", help="list the gaps where the marks differ")


def _add_train_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--corpus",
        nargs="+",
        action="extend",
        type=Path,
        default=[],
        metavar="PATH",
        help="punctuated text or TEI files, or folders of them",
    )
    add("--out", type=Path, metavar="DIR", help="the folder for the model and its checkpoint")
    add("--recipe", metavar="NAME", help=f"one of {', '.join(RECIPES)}")
    add("--init", metavar="M", help="fine-tune this model, or this Hugging Face BERT folder")
    add("--seed", type=_non_negative_int, default=0)
    add("--rate", type=_positive_float, help="the peak learning rate, in place of the recipe's")
    add("--batch-size", type=_positive_int, metavar="N", help="characters in a step, likewise")
    add("--checkpoint-seconds", type=_positive_float, default=120, metavar="S", help="default: 120")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--steps", type=_positive_int, metavar="N", help="default: an epoch; more if that is few")
    add("--minutes", type=_positive_float, metavar="M")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", action="store_true", help="go on from the checkpoint in --out")
    add("--overwrite", action="store_true", help="replace the model in --out")

    add = parser.add_argument_group("changes to the recipe").add_argument
    add("--tags", choices=SCHEMES, help="a tagger's scheme")
    add("--layers", type=_positive_int, metavar="N")
    add("--width", type=_positive_int, metavar="N")
    add("--marks", type=int, choices=(1, 6), help="how many a language model tells apart")
    add("--classes", type=_positive_int, metavar="N", help="of a language model's softmax")
    add(
        "--no-fold",
        nargs="?",
        const="",
        metavar="FORMS",
        help="give these forms of characters, or all, ids of their own",
    )

    title = "decoding, which --resume can change in a finished model too"
    add = parser.add_argument_group(title).add_argument
    add("--sliding", type=_non_negative_int, metavar="N", help="clauses kept from a window")
    add("--beam", type=_non_negative_int, metavar="W", help="0 decodes tags exactly")
    add("--length-penalty", type=float, metavar="L", help="the bonus for each mark")
    add("--combine", metavar="M", help="a tagger for a language model to consult")
    add("--combine-weight", type=_positive_float, metavar="X", help="default: 1")


# The options' values


class _PrintVersion(Action):
    """argparse's own action would need the version, which is slow to look up, on every run."""

    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        from importlib import metadata

        try:
            version = metadata.version(DISTRIBUTION)
        except metadata.PackageNotFoundError:
            version = "(not installed, so of no known version)"
        print(f"pyseg {version}")
        parser.exit()


def _number_above(bound: int, convert: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = convert(text)
        if not bound < value < math.inf:
            least = "at least 0" if bound < 0 else "above 0"
            raise ArgumentTypeError(f"must be {least}, not {text}")
        return value

    return number


_positive_int = _number_above(0, int)
_non_negative_int = _number_above(-1, int)
_positive_float = _number_above(0, float)


def _encoding(name: str) -> str:
    if name == "auto":
        return name
    try:
        "a".encode(name)
    except LookupError:
        raise ArgumentTypeError(
            f"unknown encoding {name!r}; try utf-8, gb18030, big5 or utf-16"
        ) from None
    if codecs.lookup(name).name == "utf-8-sig":
        return "utf-8"  # which passes a byte order mark through, and adds none
    if codecs.lookup(name).name == "big5":
        return "cp950"  # Windows' Big5, which has a few more characters
    return name


def _character(text: str) -> str:
    if len(text) != 1:
        raise ArgumentTypeError(f"must be one character, not {text!r}")
    return text


def _output(text: str) -> str | None:
    """None for standard output. Not a Path, which would drop the / that ends a folder's name."""
    if text == "-" or descriptor_named(Path(text)) == STANDARD_OUTPUT:
        return None
    return text
