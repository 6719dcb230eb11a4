"""What each command does."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from . import load
from .errors import PysegError
from .evaluate import confusion, scores
from .files import decode, encode, list_files, read_text, write_bytes
from .segmenter import Segmenter
from .text.characters import MARKS
from .text.gaps import Gaps


def _load(args: Namespace) -> Segmenter:
    return load(args.model, backend=args.backend, precision=args.precision)


def _find_texts(paths: Sequence[Path]) -> list[tuple[Path, Path]]:
    """Each text file, with its name relative to the path that led to it."""
    found = []
    for path in paths:
        texts, others = list_files(path)
        if not texts:
            raise PysegError(f"there is no .txt or .txt.xz file in {path}; check the path")
        if others:
            print(
                f"pyseg: skipped {len(others)} files that are not .txt or .txt.xz, such as {others[0]}",
                file=sys.stderr,
            )
        found += [(file, file.relative_to(path if path.is_dir() else path.parent)) for file in texts]
    return found


def _plan(inputs: Sequence[Path], out: Path | None) -> list[tuple[Path | None, Path | None]]:
    """(source, target) pairs, in which None stands for the standard stream."""
    if not inputs or list(inputs) == [Path("-")]:
        return [(None, out)]
    found = _find_texts(inputs)
    if out is None:
        return [(file, None) for file, _ in found]
    into_folder = out.is_dir() or len(inputs) > 1 or inputs[0].is_dir()
    targets = [out / str(name).removesuffix(".xz") if into_folder else out for _, name in found]
    taken = {file.resolve() for file, _ in found}
    for target in targets:
        if target.resolve() in taken:
            raise PysegError(f"{target} would overwrite an input or another output; choose another -o")
        taken.add(target.resolve())
    return [(file, target) for (file, _), target in zip(found, targets, strict=True)]


def _convert(
    args: Namespace, as_text: Callable[[Segmenter, str], str], as_json: Callable[[Segmenter, str], object]
) -> None:
    plan, segmenter = _plan(args.inputs, args.out), _load(args)
    if len(plan) > 1:
        for source, _ in plan:  # so that a bad file stops the command before anything is written
            assert source
            read_text(source, args.encoding)
    for number, (source, target) in enumerate(plan, 1):
        if source:
            text = read_text(source, args.encoding)
        else:
            text = decode(sys.stdin.buffer.read(), args.encoding, "standard input")
        if args.format == "json":
            result = json.dumps(as_json(segmenter, text), ensure_ascii=False).encode() + b"\n"
        else:
            joined = not target and number < len(plan) and not text.endswith("\n")
            result = encode(as_text(segmenter, text) + "\n" * joined, args.encoding)
        if target:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(target, result)
        else:
            sys.stdout.buffer.write(result)
            sys.stdout.buffer.flush()


def punctuate(args: Namespace) -> None:
    def as_json(segmenter: Segmenter, text: str) -> object:
        return {"text": text, "gaps": [gap._asdict() for gap in segmenter.predict(text)]}

    _convert(args, Segmenter.punctuate, as_json)


def segment(args: Namespace) -> None:
    def as_text(segmenter: Segmenter, text: str) -> str:
        gaps = Gaps(text)
        return gaps.insert(segmenter.label(gaps)[0], ["", *args.separator * (len(MARKS) - 1)])

    _convert(args, as_text, Segmenter.segment)


def evaluate(args: Namespace) -> None:
    files = [file for file, _ in _find_texts(args.gold)]
    result = scores(confusion(_load(args), (read_text(file, args.encoding) for file in files)))
    if not result["break"]["gold"]:
        raise PysegError(
            f"{', '.join(map(str, args.gold))} has no marks to score against; give punctuated text"
        )
    lines = [f"{'':6}{'precision':>10}{'recall':>10}{'F1':>10}{'gold':>10}"]
    for name, score in result.items():
        padding = " " * (6 - len(name) if name.isascii() else 4)  # a mark is two columns wide
        figures = f"{score['precision']:10.2f}{score['recall']:10.2f}{score['f1']:10.2f}{score['gold']:10}"
        lines.append(name + padding + figures)
    report = json.dumps(result, ensure_ascii=False) if args.json else "\n".join(lines)
    sys.stdout.buffer.write(report.encode() + b"\n")


def train(args: Namespace) -> None:
    from .train.command import train  # only now, so that the other commands start sooner

    train(args)
