"""What each command does. It returns the exit status."""

import json
import os
import sys
import zlib
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from io import BufferedIOBase
from pathlib import Path

from .. import load
from ..errors import PysegError, about
from ..files import decode_stream, encode_stream, read_text, write_out, write_stream
from ..inference.evaluate import Comparison, compare, confidence, differences, scores, table, tally
from ..inference.punctuated import Punctuated
from ..inference.segmenter import Options, Segmenter
from ..models.storage import checksum
from .formats import clauses_json, gaps_json
from .jobs import Journal, find_texts, plan, would_overwrite
from .library import Library, Render
from .page import proofreading_page


def _load(args: Namespace) -> Segmenter:
    return load(args.model, backend=args.backend, precision=args.precision)


def _checksum(args: Namespace, segmenter: Segmenter) -> int:
    """Of everything but the input that a result depends on."""
    incidental = ("inputs", "out", "model", "overwrite", "threads", "backend", "action")
    settings = {name: value for name, value in vars(args).items() if name not in incidental}
    settings |= {"precision": segmenter.labeller.precision, "model": checksum(segmenter.model)}
    return zlib.crc32(json.dumps(settings, sort_keys=True).encode())


def _text(args: Namespace, write: Callable[[Punctuated], str]) -> Render:
    unfinished = False

    def render(parts: Iterable[Punctuated], name: str) -> Iterator[bytes]:
        def texts() -> Iterator[str]:
            nonlocal unfinished
            if unfinished and args.out is None:  # so that two files do not share a line
                yield "\n"
            for text in filter(None, map(write, parts)):
                unfinished = not text.endswith("\n")
                yield text

        return encode_stream(texts(), args.encoding)

    return render


def _convert_stream(args: Namespace, render: Render, options: Options, out: Path | None) -> None:
    assert isinstance(sys.stdin.buffer, BufferedIOBase)
    parts = _load(args).stream(
        decode_stream(sys.stdin.buffer, args.encoding, "standard input"), options
    )
    if out is None:
        write_out(render(parts, "text.txt"))
        return
    if out.is_file() and os.path.samestat(os.fstat(0), out.stat()) and not args.overwrite:
        raise would_overwrite(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_stream(out, render(parts, "text.txt"))


def _convert(args: Namespace, render: Render) -> int:
    if args.reflow and args.format != "text":
        raise PysegError(f"--format {args.format} keeps the input's layout; leave out --reflow")
    options = Options(**{field.name: getattr(args, field.name) for field in fields(Options)})
    out = Path(args.out) if args.out else None
    to_folder = out is not None and (out.is_dir() or args.out.endswith(("/", os.sep)))
    if args.inputs in ([], [Path("-")]):
        if to_folder:
            raise PysegError(f"standard input has no name to go under in {out}; give -o a file")
        _convert_stream(args, render, options, out)
        return 0
    several = len(args.inputs) > 1 or args.inputs[0].is_dir()
    if several and not out and args.format == "html":
        raise PysegError("each file gets a page of its own; add -o DIR")
    journal = Journal(out) if out and (several or to_folder) else None
    jobs = plan(
        args.inputs,
        out,
        journal,
        "" if args.format == "text" else f".{args.format}",
        args.overwrite,
    )
    segmenter = _load(args)
    settings = _checksum(args, segmenter) if journal else 0
    library = Library(
        segmenter, options, args.encoding, render, journal, settings, redo=args.overwrite
    )
    library.run(jobs)
    if library.skipped:
        print(f"pyseg: {library.skipped} of {len(jobs)} files were done already", file=sys.stderr)
    return 1 if library.failed else 0


def punctuate(args: Namespace) -> int:
    if args.format == "html":
        return _convert(
            args, lambda parts, name: encode_stream([proofreading_page(parts, name)], "utf-8")
        )
    if args.format == "json":
        return _convert(args, lambda parts, _: encode_stream(gaps_json(parts), "utf-8"))
    return _convert(args, _text(args, lambda part: part.text(args.reflow)))


def segment(args: Namespace) -> int:
    if args.format == "json":
        return _convert(args, lambda parts, _: encode_stream(clauses_json(parts), "utf-8"))
    return _convert(args, _text(args, lambda part: part.text(args.reflow, args.separator)))


def evaluate(args: Namespace) -> int:
    files, segmenter = [file for file, _ in find_texts(args.gold)], _load(args)

    def comparisons() -> Iterator[Comparison]:
        for file in files:
            text = read_text(file, args.encoding)
            try:
                parts = list(compare(segmenter, text, args.threshold, args.lines))
            except PysegError as error:
                raise about(file, error) from None
            if args.diff:
                write_out(
                    f"{file}:{line}: {words}\n".encode(errors="replace")
                    for line, words in differences(parts)
                )
            yield from parts

    found = tally(comparisons(), segmenter.model.pairs)
    result, trust = scores(found), confidence(found)
    if not result["break"]["gold"]:
        raise PysegError(
            f"{', '.join(map(str, args.gold))} has no marks to score against; give punctuated text"
        )
    report = (
        json.dumps(result | {"confidence": trust}, ensure_ascii=False)
        if args.json
        else table(result, trust)
    )
    write_out([report.encode() + b"\n"])
    return 0


def train(args: Namespace) -> int:
    from ..train import train  # only now, so that the other commands start sooner

    not_for_train = ("action", "command", "threads")
    train(**{name: value for name, value in vars(args).items() if name not in not_for_train})
    return 0
