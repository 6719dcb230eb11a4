"""From a file to documents: the passages that a model reads, and the way back.

sources.py    a file's bytes -> its text, and a result -> bytes of the same kind
reader.py     chooses the format
formats/      each divides one kind of text into running text, notes, stand-ins and markup
lines.py      collects those into lines
aids.py       passes over what is not text in any format, such as footnote numbers
passages.py   groups lines into passages
notes.py      takes the notes out of a passage
document.py   the result
cutter.py     cuts plain text of any length into documents, as it arrives
by_marks.py   finds the paragraphs of a text that is punctuated already
"""
