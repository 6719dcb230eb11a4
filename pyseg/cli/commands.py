"""What each command does. Each returns its exit status."""

import json
import os
import sys
import zlib
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import fields
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from .. import load
from ..documents.by_marks import read_punctuated
from ..documents.sources import DOCUMENT_SUFFIXES, TABLE_SUFFIXES, Source
from ..errors import PysegError, about
from ..files import is_stream, standard_input, write_out
from ..inference.collation import Collation
from ..inference.evaluate import Comparison, compare, confidence, differences, scores, table, tally
from ..inference.segmenter import Options, Segmenter
from ..models.storage import checksum
from .jobs import (
    Job,
    check_not_appending,
    check_standard_input,
    check_targets,
    expand_wildcards,
    find_texts,
    jobs_into_folder,
)
from .journal import Journal, Origin
from .output import ADDED_SUFFIXES, Renderer
from .runner import Runner, begin_reading, write_result

STANDARD_INPUT = Path("-")


def punctuate(args: Namespace) -> int:
    return _convert(args, Renderer(args.format, args.reflow))


def segment(args: Namespace) -> int:
    return _convert(args, Renderer(args.format, args.reflow, args.separator))


def evaluate(args: Namespace) -> int:
    files = [file for file, _ in find_texts(expand_wildcards(args.gold))]
    check_not_appending(files, out=None)
    segmenter = _load(args)

    def comparisons() -> Iterator[Comparison]:
        for file in files:
            source = Source(file, args.encoding, args.as_)
            try:
                text = source.text()
                options = {"threshold": args.threshold, "lines": args.lines, "column": args.column}
                parts = list(compare(segmenter, text, as_=source.format, **options))
            except PysegError as error:
                raise about(file, error) from None
            if args.diff:
                _write_differences(file, differences(parts))
            yield from parts

    counts = tally(comparisons(), segmenter.model.pairs)
    result = scores(counts)
    calibration = confidence(counts)
    if not result["break"]["gold"]:
        names = ", ".join(map(str, args.gold))
        raise PysegError(f"{names} has no marks to score against; give punctuated text")
    if args.json:
        report = json.dumps(result | {"confidence": calibration}, ensure_ascii=False)
    else:
        report = table(result, calibration)
    write_out([report.encode() + b"\n"])
    return 0


def compare_files(args: Namespace) -> int:
    editions = []
    for file in (args.a, args.b):
        source = Source(file, args.encoding, args.as_)
        try:
            editions.append(read_punctuated(source.text(), source.format, args.column))
        except PysegError as error:
            raise about(file, error) from None
    collation = Collation(*editions)
    share = collation.aligned_share
    if not share:
        raise PysegError(f"{args.a} and {args.b} have no text in common; check the paths")

    if args.diff:
        _write_differences(args.a, collation.differences())
    result = scores(collation.confusion())
    if args.json:
        report = json.dumps(result | {"aligned": share}, ensure_ascii=False)
    else:
        report = f"{table(result)}\ngaps of {args.a} that could be aligned: {share:.1f}%"
    write_out([report.encode(errors="replace") + b"\n"])
    return 0


def _write_differences(file: Path, found: Iterable[tuple[int, str]]) -> None:
    write_out(f"{file}:{line}: {words}\n".encode(errors="replace") for line, words in found)


def train(args: Namespace) -> int:
    from ..train import train  # only now, so that the other commands start sooner

    train(**train_keywords(args))
    return 0


def train_keywords(args: Namespace) -> dict[str, Any]:
    """The options of `pyseg train`, as the keywords of `pyseg.train.train`."""
    not_for_train = ("action", "command", "threads")
    keywords = {name: value for name, value in vars(args).items() if name not in not_for_train}
    keywords["corpus"] = expand_wildcards(args.corpus)
    return keywords


def _load(args: Namespace) -> Segmenter:
    return load(args.model, backend=args.backend, precision=args.precision)


# From the inputs to the output, for `punctuate` and `segment`


def _convert(args: Namespace, render: Renderer) -> int:
    if args.reflow and args.format in ("json", "html"):
        raise PysegError(f"--format {args.format} keeps the input's layout; leave out --reflow")
    args.from_ = expand_wildcards(args.from_)
    options = Options.of(**{field.name: getattr(args, field.name) for field in fields(Options)})
    out = Path(args.out) if args.out else None
    out_is_folder = out is not None and (out.is_dir() or args.out.endswith(("/", os.sep)))

    if args.inputs in ([], [STANDARD_INPUT]):
        if out_is_folder:
            raise PysegError(f"standard input has no name to go under in {out}; give -o a file")
        return _convert_standard_input(args, options, render, out)

    inputs = expand_wildcards(args.inputs)
    several = len(inputs) > 1 or inputs[0].is_dir()
    if out and (several or out_is_folder):
        return _convert_into_folder(args, options, render, inputs, out)
    if several and args.format == "html":
        raise PysegError("each file gets a page of its own; add -o DIR")
    return _convert_into_file(args, options, render, inputs, out)


def _convert_standard_input(
    args: Namespace, options: Options, render: Renderer, out: Path | None
) -> int:
    stream = standard_input()
    check_standard_input(stream, out, args.overwrite)
    journal = _journal_beside(out, args.overwrite)
    assert isinstance(stream, BufferedIOBase)
    segmenter = _load(args)
    source = Source(Path("standard input"), args.encoding, args.as_)
    parts = segmenter.stream(*begin_reading(source, source.read(stream), options))

    job = Job(STANDARD_INPUT, out, out.name if out else "")
    origin = Origin(stamp=0, source=str(STANDARD_INPUT))
    write_result(job, journal, origin, render(parts, source, out))
    return 0


def _convert_into_file(
    args: Namespace, options: Options, render: Renderer, inputs: list[Path], out: Path | None
) -> int:
    """Into standard output, if `out` is None."""
    jobs = [Job(file, out, out.name if out else "") for file, _ in find_texts(inputs, _kinds(args))]
    check_not_appending((job.source for job in jobs), out)
    check_targets(jobs, args.overwrite)
    journal = _journal_beside(out, args.overwrite)

    segmenter = _load(args)
    settings = _settings_checksum(args, options, segmenter) if journal else 0
    runner = Runner(segmenter, options, args.encoding, render, journal, settings)
    runner.run(jobs)
    return 1 if runner.failed else 0


def _convert_into_folder(
    args: Namespace, options: Options, render: Renderer, inputs: list[Path], folder: Path
) -> int:
    journal = Journal(folder)
    suffix = ADDED_SUFFIXES[args.format]
    jobs = jobs_into_folder(inputs, _kinds(args), folder, suffix, earlier_results=journal.entries)
    check_targets(jobs, args.overwrite)

    segmenter = _load(args)
    settings = _settings_checksum(args, options, segmenter)
    runner = Runner(
        segmenter, options, args.encoding, render, journal, settings, skip_done=not args.overwrite
    )
    runner.run(jobs)
    if runner.skipped:
        print(f"pyseg: {runner.skipped} of {len(jobs)} files were done already", file=sys.stderr)
    return 1 if runner.failed else 0


def _kinds(args: Namespace) -> list[str]:
    """The suffixes that a folder stands for: those of tables with --column, and else the rest."""
    return TABLE_SUFFIXES if args.column else DOCUMENT_SUFFIXES


def _journal_beside(out: Path | None, overwrite: bool) -> Journal | None:
    """The journal for -o FILE, once it is sure that the file may be written. A stream has none."""
    if out is None or is_stream(out):
        return None
    journal = Journal(out.parent)
    if not overwrite:
        journal.check_replaceable(out.name)
    return journal


def _settings_checksum(args: Namespace, options: Options, segmenter: Segmenter) -> int:
    """Of everything but the input that a result depends on."""
    incidental = ("inputs", "out", "model", "overwrite", "threads", "backend", "action")
    settings = {name: value for name, value in vars(args).items() if name not in incidental}
    settings["precision"] = segmenter.labeller.precision
    settings["from_"] = options.from_ and options.from_.checksum()
    settings["words"] = options.words and options.words.checksum()
    settings["model"] = checksum(segmenter.model)
    return zlib.crc32(json.dumps(settings, sort_keys=True).encode())
