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
from ..errors import PysegError, about
from ..files import decode_stream, encode_stream, is_stream, read_text, standard_input, write_out
from ..inference.evaluate import Comparison, compare, confidence, differences, scores, table, tally
from ..inference.punctuated import Punctuated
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
from .json_output import clauses_json, gaps_json
from .page import proofreading_page
from .runner import Render, Runner, write_result

STANDARD_INPUT = Path("-")


def punctuate(args: Namespace) -> int:
    if args.format == "html":
        return _convert(args, _render_page)
    if args.format == "json":
        return _convert(args, _render_gaps)
    return _convert(args, _text_renderer(args))


def segment(args: Namespace) -> int:
    if args.format == "json":
        return _convert(args, _render_clauses)
    return _convert(args, _text_renderer(args, args.separator))


def evaluate(args: Namespace) -> int:
    files = [file for file, _ in find_texts(expand_wildcards(args.gold))]
    check_not_appending(files, out=None)
    segmenter = _load(args)

    def comparisons() -> Iterator[Comparison]:
        for file in files:
            text = read_text(file, args.encoding)
            try:
                parts = list(compare(segmenter, text, args.threshold, args.lines))
            except PysegError as error:
                raise about(file, error) from None
            if args.diff:
                lines = (f"{file}:{number}: {words}\n" for number, words in differences(parts))
                write_out(line.encode(errors="replace") for line in lines)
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


# The output formats: each is a `Render`


def _render_page(parts: Iterable[Punctuated], name: str) -> Iterator[bytes]:
    return encode_stream([proofreading_page(parts, name)], "utf-8")


def _render_gaps(parts: Iterable[Punctuated], name: str) -> Iterator[bytes]:
    return encode_stream(gaps_json(parts), "utf-8")


def _render_clauses(parts: Iterable[Punctuated], name: str) -> Iterator[bytes]:
    return encode_stream(clauses_json(parts), "utf-8")


def _text_renderer(args: Namespace, separator: str = "") -> Render:
    line_is_open = False  # whether the last text lacked a final line end

    def texts(parts: Iterable[Punctuated]) -> Iterator[str]:
        nonlocal line_is_open
        if line_is_open and args.out is None:
            yield "\n"  # so that two files do not share a line of standard output
        for part in parts:
            if text := part.text(args.reflow, separator):
                line_is_open = not text.endswith("\n")
                yield text

    def render(parts: Iterable[Punctuated], name: str) -> Iterator[bytes]:
        return encode_stream(texts(parts), args.encoding)

    return render


# From the inputs to the output, for `punctuate` and `segment`


def _convert(args: Namespace, render: Render) -> int:
    if args.reflow and args.format != "text":
        raise PysegError(f"--format {args.format} keeps the input's layout; leave out --reflow")
    options = Options(**{field.name: getattr(args, field.name) for field in fields(Options)})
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
    args: Namespace, options: Options, render: Render, out: Path | None
) -> int:
    stream = standard_input()
    check_standard_input(stream, out, args.overwrite)
    journal = _journal_beside(out, args.overwrite)
    assert isinstance(stream, BufferedIOBase)
    chunks = decode_stream(stream, args.encoding, "standard input")
    parts = _load(args).stream(chunks, options)

    job = Job(STANDARD_INPUT, out, out.name if out else "")
    origin = Origin(stamp=0, source=str(STANDARD_INPUT))
    write_result(job, journal, origin, render(parts, "text.txt"))
    return 0


def _convert_into_file(
    args: Namespace, options: Options, render: Render, inputs: list[Path], out: Path | None
) -> int:
    """Into standard output, if `out` is None."""
    jobs = [Job(file, out, out.name if out else "") for file, _ in find_texts(inputs)]
    check_not_appending((job.source for job in jobs), out)
    check_targets(jobs, args.overwrite)
    journal = _journal_beside(out, args.overwrite)

    segmenter = _load(args)
    settings = _settings_checksum(args, segmenter) if journal else 0
    runner = Runner(segmenter, options, args.encoding, render, journal, settings)
    runner.run(jobs)
    return 1 if runner.failed else 0


def _convert_into_folder(
    args: Namespace, options: Options, render: Render, inputs: list[Path], folder: Path
) -> int:
    journal = Journal(folder)
    suffix = "" if args.format == "text" else f".{args.format}"
    jobs = jobs_into_folder(inputs, folder, suffix, earlier_results=journal.entries)
    check_targets(jobs, args.overwrite)

    segmenter = _load(args)
    settings = _settings_checksum(args, segmenter)
    runner = Runner(
        segmenter, options, args.encoding, render, journal, settings, skip_done=not args.overwrite
    )
    runner.run(jobs)
    if runner.skipped:
        print(f"pyseg: {runner.skipped} of {len(jobs)} files were done already", file=sys.stderr)
    return 1 if runner.failed else 0


def _journal_beside(out: Path | None, overwrite: bool) -> Journal | None:
    """The journal for -o FILE, once it is sure that the file may be written. A stream has none."""
    if out is None or is_stream(out):
        return None
    journal = Journal(out.parent)
    if not overwrite:
        journal.check_replaceable(out.name)
    return journal


def _settings_checksum(args: Namespace, segmenter: Segmenter) -> int:
    """Of everything but the input that a result depends on."""
    incidental = ("inputs", "out", "model", "overwrite", "threads", "backend", "action")
    settings = {name: value for name, value in vars(args).items() if name not in incidental}
    settings["precision"] = segmenter.labeller.precision
    settings["model"] = checksum(segmenter.model)
    return zlib.crc32(json.dumps(settings, sort_keys=True).encode())
