"""From a file's text to documents: the passages that a model reads, and the way back.

reader.py     chooses the format, and cuts a long text into documents
plain.py      finds the lines of plain text and Kanripo's files
tei.py        finds the paragraphs of TEI XML
passages.py   groups lines into passages
notes.py      takes the notes out of a passage
by_marks.py   finds the paragraphs of a text that is punctuated already
document.py   the result
"""
