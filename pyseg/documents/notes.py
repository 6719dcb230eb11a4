"""Taking the notes out of a passage, so that its sentences can be read across them."""

from collections import Counter

import regex

from ..text.hints import NOTE, one_hint
from .runs import JOIN, NOTE_CLOSES, NOTE_OPENS, Run

# `apparatus` gives each of these a run of its own.
BRACKETS = {"【": "】", "（": "）", "(": ")", NOTE_OPENS: NOTE_CLOSES}
COLUMN_BREAK = "/"  # Kanripo writes a note in two columns as (right/left)

_OPENERS = {closer: opener for opener, closer in BRACKETS.items()}
_NOTE_HINT = one_hint(NOTE, 1)
_BRACKET = regex.compile(f"[{''.join([*BRACKETS, *_OPENERS])}]")


def open_brackets(text: str, open_before: int) -> int:
    """How many brackets are open at the end of `text`."""
    depth = open_before
    for bracket in _BRACKET.findall(text):
        depth = depth + 1 if bracket in BRACKETS else max(depth - 1, 0)
    return depth


def _matched(runs: list[Run]) -> set[int]:
    """The indices of the brackets that have partners. One without is only a character."""
    matched: set[int] = set()
    stack: list[int] = []  # the brackets that are open
    open_counts: Counter[str] = Counter()
    for index, run in enumerate(runs):
        if run.seen in BRACKETS:
            stack.append(index)
            open_counts[run.seen] += 1
        elif (opener := _OPENERS.get(run.seen)) and open_counts[opener]:
            while runs[stack[-1]].seen != opener:  # these will never be closed
                open_counts[runs[stack.pop()].seen] -= 1
            open_counts[opener] -= 1
            matched |= {stack.pop(), index}
    return matched


def split_notes(runs: list[Run]) -> tuple[list[Run], list[list[Run]]]:
    """The main text, with a hint where each note stood, and the notes without their brackets."""
    if not any(run.seen in BRACKETS or run.seen in _OPENERS for run in runs):
        return runs, []
    matched = _matched(runs)
    main: list[Run] = []
    notes: list[list[Run]] = []
    stack = [("", main)]  # the opening bracket and the runs of each text that is being read
    for index, run in enumerate(runs):
        opener, current = stack[-1]
        if index in matched and run.seen in BRACKETS:
            current.append(Run(run.start, run.start, JOIN, _NOTE_HINT))
            notes.append([])
            stack.append((run.seen, notes[-1]))
        elif index in matched:
            stack.pop()
        elif run.seen in (NOTE_OPENS, NOTE_CLOSES) or (opener, run.seen) == ("(", COLUMN_BREAK):
            continue
        else:
            # No paragraph ends inside a note, so its line ends are no hint of anything.
            current.append(run if current is main else run._replace(hints=None))
    return main, notes
