// The text as pyseg left it. Nothing here changes.
//
// A cell is a character or a Latin word, and is known by its number. The signs before it are its
// head, and those after it are its tail. See cells.py and book.py.

const byId = (id) => document.getElementById(id);
const book = JSON.parse(byId("book").textContent);

const cellCount = book.sizes.length;
const cellTexts = book.texts.split("\n");
const originalEnds = new Set(book.paragraphEnds);
const isMarkup = book.format !== "text";
const SIDES = ["head", "tail"];

// Who put a sign there. Other editions are numbered from FIRST_EDITION.
const [THE_TEXT, THE_MODEL, FIRST_EDITION] = [0, 1, 2];

// Where each cell lies in book.text.
const cellStarts = new Uint32Array(cellCount);
const cellStops = new Uint32Array(cellCount);
for (let cell = 0; cell < cellCount; cell++) {
  cellStarts[cell] = (cellStops[cell - 1] ?? 0) + book.skips[cell];
  cellStops[cell] = cellStarts[cell] + book.sizes[cell];
}

/** The signs on one side of a cell, each with its span in book.text and its author. */
function originalSigns(cell, side) {
  return (book[side][cell] ?? []).map(([sign, offset, size, author]) => {
    const start = cellStarts[cell] + offset;
    return { sign, start, stop: start + size, author };
  });
}

/** A cell has three fields: "head", "tail", and whether a paragraph "ends" after it. */
function originalValue(cell, field) {
  if (field === "ends") return originalEnds.has(cell);
  return book[field][cell]?.map(([sign]) => sign).join("") ?? "";
}

const isNote = (cell) => book.notes[cell] > 0;

/** The numbers from first to last. */
function range(first, last) {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}
