"""TEI, with CBETA's additions, and any other XML as far as it resembles those."""

from dataclasses import dataclass

import regex

from ...text.characters import SIGNS
from ...text.hints import EDGE, ELEMENT_END, HEADING_END, one_hint
from ..lines import Line, LineBuilder, Opening
from ..runs import GLYPH, JOIN, LOST, NOTE_CLOSES, seen_text
from .xml_tokens import XmlWalker, add_reference, attributes

# The elements that have each role, without their prefixes.
_ELEMENTS = {
    "block": "body front back p ab lg div div1 div2 div3 div4 div5 div6 div7 list item table row "
    "cell sp byline trailer opener closer juan entry form def",
    "heading": "head jhead",
    "verse": "l",
    "note": "note gloss stage speaker sg 注 註",
    "skipped": "teiHeader facsimile standOff fw del figure formula index mulu docNumber rt rp",
    "glyph": "g gap",
    "choice": "choice app subst",  # only one of its children is read
    # The text is read across these. All but a segment keep signs outside their tags, and the end of
    # a phrase or a segment is a hint.
    "inline": "hi lem rdg sic corr orig reg add supplied unclear lb pb ruby rb",
    "phrase": "name persName placeName title q quote said term",
    "segment": "seg s",
}
_ROLES = {name: role for role, names in _ELEMENTS.items() for name in names.split()}
_HINTS = {
    "heading": one_hint(EDGE, HEADING_END),
    "phrase": one_hint(EDGE, ELEMENT_END),
    "segment": one_hint(EDGE, ELEMENT_END),
}
# The types of CBETA's notes and divisions that hold its critical apparatus.
_APPARATUS = regex.compile(r"orig|mod|add|equivalent|rest|star|cf\d|apparatus|.*-notes")
# The Thesaurus Linguae Sericae writes a mark or a bracket as <c n="，"/>.
_SIGN = regex.compile(f"[{SIGNS},.?!:;()（）]")
_WORDS = regex.compile(rf"[^\s{SIGNS}]")
_IS_TEI = regex.compile(r"<([\w.-]+:)?(TEI|teiCorpus|body)[\s>.]")


@dataclass
class _Element:
    """One that is open."""

    name: str
    role: str
    opening: Opening
    seen: str = ""  # what a glyph is read as, if its tag says
    has_reading: bool = False  # of a choice: whether one of its children has been read


class _TeiReader(XmlWalker):
    """`blocks` are the names of further elements that start and end paragraphs."""

    def __init__(self, text: str, blocks: set[str]) -> None:
        super().__init__(text)
        self.blocks = blocks
        self.builder = LineBuilder(text)
        self.stack: list[_Element] = []
        self.skipping = 0  # how many of the open elements are skipped
        self.after_commentary = False  # whether the last note to close was a line of commentary

    def characters(self, start: int, stop: int) -> None:
        between_readings = self.stack[-1].role == "choice" and self.text[start:stop].isspace()
        if not self.skipping and not between_readings:
            self.builder.add_markup_text(start, stop)

    def reference(self, start: int, stop: int) -> None:
        if not self.skipping:
            add_reference(self.builder, start, stop)

    def open(self, name: str, tag: str, start: int) -> None:
        builder = self.builder
        values = attributes(tag) if name in ("note", "div", "foreign", "seg", "c") else {}
        role = "skipped" if self.skipping else self._role(name, values)
        if role == "skipped":
            self.skipping += 1
        elif role == "note" or (role == "commentary" and not self._reopen_commentary()):
            builder.open_note(start)
        elif role in ("block", "heading"):
            builder.end_block()
        elif role == "verse":
            builder.end_line()
        seen = values["n"] if name == "c" and role == "glyph" else ""
        self.stack.append(_Element(name, role, builder.opening(start), seen))

    def _role(self, name: str, values: dict[str, str]) -> str:
        role = _ROLES.get(name, "block" if name in self.blocks else "inline")
        if name in ("note", "div") and _APPARATUS.fullmatch(values.get("type", "")):
            return "skipped"
        if name == "foreign" and values.get("place") == "foot":
            return "skipped"
        if name == "seg" and values.get("type") == "comm":
            return "commentary"
        if name == "c" and _SIGN.fullmatch(values.get("n", "")):
            return "glyph"

        if self.stack and self.stack[-1].role == "choice" and role not in ("note", "skipped"):
            choice = self.stack[-1]
            if choice.has_reading or name == "sic":  # which has a correction beside it
                return "skipped"
            choice.has_reading = True
        return role

    def _reopen_commentary(self) -> bool:
        """A line of commentary goes on from one just before it, as a single note."""
        runs = self.builder.runs
        last = -2 if runs and runs[-1].seen == JOIN else -1
        if len(runs) < -last or runs[last].seen != NOTE_CLOSES or not self.after_commentary:
            return False
        runs[last] = runs[last]._replace(seen=JOIN)
        self.builder.open_notes += 1
        return True

    def close(self, stop: int) -> None:
        builder = self.builder
        element = self.stack.pop()
        role = element.role
        has_text = builder.has_text(element.opening)
        if role == "skipped":
            self.skipping -= 1
        elif role in ("note", "commentary"):
            builder.close_note(stop)
            self.after_commentary = role == "commentary"
        elif role == "glyph":
            self._close_glyph(element, stop)
        elif element.name == "unclear" and not has_text:
            builder.add_character(element.opening.start, stop, LOST)
        elif role in ("inline", "phrase", "choice"):
            builder.enclose(element.opening, stop)

        if has_text and role in _HINTS:
            builder.hint(_HINTS[role])
        if role in ("block", "heading"):
            builder.end_block()
        elif role == "verse":
            builder.end_line()

    def _close_glyph(self, element: _Element, stop: int) -> None:
        """It is one character: the one that it encloses, if there is just one."""
        builder = self.builder
        content = ""
        if builder.has_text(element.opening):
            content = seen_text(builder.runs[element.opening.first :]).strip()
            del builder.runs[element.opening.first :]
        seen = element.seen or (content if regex.fullmatch(r"\p{Han}", content) else GLYPH)
        builder.add_character(element.opening.start, stop, seen)


class _BlockFinder(XmlWalker):
    """In XML that is not TEI, an element is inline if it ever stands beside bare text."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.names: set[str] = set()
        self.inline: set[str] = set()
        self.children: list[set[str]] = [set()]  # the names inside each open element
        self.has_words = [False]  # and whether it has text of its own

    def open(self, name: str, tag: str, start: int) -> None:
        self.names.add(name)
        self.children[-1].add(name)
        self.children.append(set())
        self.has_words.append(False)

    def close(self, stop: int) -> None:
        children = self.children.pop()
        if self.has_words.pop():
            self.inline |= children

    def characters(self, start: int, stop: int) -> None:
        self.has_words[-1] |= bool(_WORDS.search(self.text, start, stop))

    def reference(self, start: int, stop: int) -> None:
        self.has_words[-1] = True


def find_lines(text: str) -> list[Line]:
    blocks: set[str] = set()
    if not _IS_TEI.search(text):
        finder = _BlockFinder(text)
        finder.walk()
        blocks = finder.names - finder.inline
    reader = _TeiReader(text, blocks)
    reader.walk()
    return reader.builder.finish()
