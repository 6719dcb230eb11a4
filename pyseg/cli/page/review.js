// What is left to look at: the model's doubts, and signs that have no partner.

const doubtfulCells = Object.keys(book.doubts).map(Number);

// These are kept up to date, since going through a long book after each key would be too slow.
const strays = new Map(); // the signs with no partner, by cell
const unsettled = new Set(); // the cells with open doubts
const decidedCells = new Set();

/** The doubts about a cell that no decision has settled. */
function openDoubts(cell) {
  const doubts = (book.doubts[cell] ?? []).map(([field, kind, percent, rival]) => {
    return { field, kind, percent, rival };
  });
  return doubts.filter(({ field }) => !isDecided(holderOf(cell, field), field));
}

/** The cell that has the field. A paragraph that ends at a character ends after its notes. */
function holderOf(cell, field) {
  if (field !== "ends") return cell;
  let last = cell;
  while (!endsParagraph(last) && !originalEnds.has(last) && isNote(last + 1)) last++;
  return last;
}

const openStrays = (cell) => (decidedValue(cell, "waived") ? [] : (strays.get(cell) ?? []));

function checkPairs(first, last) {
  for (const cell of strays.keys()) {
    if (first <= cell && cell <= last) strays.delete(cell);
  }
  const hasSigns = (cell) => cell in book.head || cell in book.tail || decidedCells.has(cell);
  for (const stray of straysAmong(range(first, last).filter(hasSigns))) {
    strays.set(stray.cell, [...(strays.get(stray.cell) ?? []), stray]);
  }
}

function reviewAll() {
  for (const { cell } of decisions.values()) decidedCells.add(cell);
  strays.clear();
  for (const paragraph of allParagraphs()) checkPairs(...paragraph);
  unsettled.clear();
  for (const cell of doubtfulCells) {
    if (openDoubts(cell).length) unsettled.add(cell);
  }
}

/** Looks again at the paragraphs that these new decisions touch. */
function reviewAround(news) {
  const cells = news.flatMap(({ cell, field }) => (field === "ends" ? [cell, cell + 1] : [cell]));
  for (const cell of cells) decidedCells.add(cell);
  let doneUntil = -1;
  for (const cell of cells.sort((a, b) => a - b)) {
    if (cell <= doneUntil || cell >= cellCount) continue;
    const [first, last] = paragraphAround(cell);
    checkPairs(first, last);
    for (const other of range(first, last)) {
      if (openDoubts(other).length) unsettled.add(other);
      else unsettled.delete(other);
    }
    doneUntil = last;
  }
}

function strayCells() {
  return [...strays.keys()].filter((cell) => openStrays(cell).length).sort((a, b) => a - b);
}

/** The nearest cell to review, after this one (step 1) or before it (-1), round the book. */
function nextToReview(from, step) {
  const distance = (cell) => (step * (cell - from) - 1 + cellCount) % cellCount;
  let nearest;
  for (const cell of [...unsettled, ...strayCells()]) {
    if (nearest === undefined || distance(cell) < distance(nearest)) nearest = cell;
  }
  return nearest;
}
