"""Taking the notes out of a paragraph, so that its sentences can be read across them."""

from collections import Counter

from .document import Run

# A reader gives each of these a run of its own. The last pair is for notes that markup declares.
BRACKETS = {"【": "】", "（": "）", "(": ")", "<note>": "</note>"}
COLUMN_BREAK = "/"  # Kanripo writes a note in two columns as (right/left)
_OPENERS = {closer: opener for opener, closer in BRACKETS.items()}


def _rejoined(runs: list[Run]) -> list[Run]:
    """A note in (columns) that runs on is closed at each line's end and opened again. Undo that."""
    kept: list[Run] = []
    closed = None  # where in `kept` a ) stands, if only space has followed it
    for run in runs:
        # A run of no length is a line end that was read across, or the end of a line of commentary in XML.
        if (
            run.seen == "("
            and closed is not None
            and any(start == stop for start, stop, _ in kept[closed:])
        ):
            del kept[closed:]
            closed = None
            continue
        closed = len(kept) if run.seen == ")" else closed if run.seen.isspace() else None
        kept.append(run)
    return kept


def _matched(runs: list[Run]) -> set[int]:
    """The places of the brackets that have partners. One without is only a character."""
    matched: set[int] = set()
    stack: list[int] = []
    waiting: Counter[str] = Counter()
    for place, run in enumerate(runs):
        if run.seen in BRACKETS:
            stack.append(place)
            waiting[run.seen] += 1
        elif run.seen in _OPENERS and waiting[opener := _OPENERS[run.seen]]:
            while (found := runs[stack[-1]].seen) != opener:
                waiting[found] -= 1
                stack.pop()
            waiting[opener] -= 1
            matched |= {stack.pop(), place}
    return matched


def passages(runs: list[Run]) -> list[list[Run]]:
    """The main text, and then each note, without the brackets."""
    if not any(run.seen in BRACKETS or run.seen in _OPENERS for run in runs):
        return [runs]
    runs = _rejoined(runs)
    matched = _matched(runs)
    found: list[list[Run]] = [[]]
    stack = [("", found[0])]
    for place, run in enumerate(runs):
        opener, passage = stack[-1]
        if place not in matched:
            if (opener, run.seen) != ("(", COLUMN_BREAK) and run.seen not in ("<note>", "</note>"):
                passage.append(run)
        elif run.seen in BRACKETS:
            found.append([])
            stack.append((run.seen, found[-1]))
        else:
            stack.pop()
    return found
