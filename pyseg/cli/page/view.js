// Drawing the text. A long book is shown a page at a time.

const PAGE_SIZE = 3000; // cells
const textArea = byId("text");
const headingCells = new Set(book.headings);

// A page starts with a paragraph, unless that is very long.
const pageStarts = [0];
for (let cell = 1; cell < cellCount; cell++) {
  const size = cell - pageStarts.at(-1);
  if (size >= (originalEnds.has(cell - 1) ? PAGE_SIZE : 2 * PAGE_SIZE)) pageStarts.push(cell);
}

let shownPage = -1;
let cellElements = new Map(); // of that page, by cell

const pageOf = (cell) => pageStarts.findLastIndex((first) => first <= cell);
const isVertical = () => document.documentElement.classList.contains("vertical");

/** Children that are strings become text, and are never read as HTML. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function authorClass(sign, original) {
  if (original?.sign !== sign) return "by-editor";
  if (original.author === THE_TEXT) return "by-text";
  return original.author === THE_MODEL ? "by-model" : "by-edition";
}

function sideElement(cell, side, doubts) {
  const signs = valueOf(cell, side);
  const originals = matchOriginals(signs, originalSigns(cell, side));
  const made = element("span", side);
  for (const [index, sign] of [...signs].entries()) {
    made.append(element("span", authorClass(sign, originals[index]), sign));
  }
  const doubt = doubts.find(({ field }) => field === side);
  if (doubt) made.classList.add("doubt", doubt.kind.split(" ")[0]);
  if (isChanged(cell, side)) made.classList.add("changed");
  if (openStrays(cell).some((stray) => stray.side === side)) made.classList.add("stray");
  return made;
}

function paintCell(cell) {
  const doubts = openDoubts(cell);
  const children = [
    sideElement(cell, "head", doubts),
    element("span", "body", cellTexts[cell]),
    sideElement(cell, "tail", doubts),
  ];
  // The style sheet draws these, so that they are not copied with the text.
  if (doubts.some(({ field }) => field === "ends")) {
    children.push(element("span", "pilcrow doubt paragraph"));
  } else if (isChanged(cell, "ends")) {
    children.push(element("span", endsParagraph(cell) ? "pilcrow changed" : "joined changed"));
  }
  cellElements.get(cell)?.replaceChildren(...children);
}

/** A paragraph, or its part on a page. `draw` gives what stands for a cell. */
function paragraphElement(first, last, draw) {
  const paragraph = element("p", headingCells.has(first) ? "heading" : "");
  let passage = paragraph;
  for (let cell = first; cell <= last; cell++) {
    if (cell === first || book.notes[cell] !== book.notes[cell - 1]) {
      passage = paragraph.appendChild(element("span", isNote(cell) ? "note" : ""));
    }
    if (cell in book.spaces) passage.append(book.spaces[cell]);
    passage.append(draw(cell));
  }
  return paragraph;
}

function newCellElement(cell) {
  const made = element("span", "cell");
  made.dataset.cell = cell;
  cellElements.set(cell, made);
  paintCell(cell);
  return made;
}

function showPage(page) {
  const stop = pageStarts[page + 1] ?? cellCount;
  shownPage = page;
  cellElements = new Map();
  const paragraphs = [];
  let first = pageStarts[page];
  for (let cell = first; cell < stop; cell++) {
    if (cell < stop - 1 && !endsParagraph(cell)) continue;
    paragraphs.push(paragraphElement(first, cell, newCellElement));
    first = cell + 1;
  }
  textArea.replaceChildren(...paragraphs);
  byId("page").value = page;
  byId("back").disabled = page === 0;
  byId("forward").disabled = page === pageStarts.length - 1;
}

/** Draws the page afresh, where it is scrolled to. */
function redrawPage() {
  const { scrollLeft, scrollTop } = textArea;
  showPage(shownPage);
  textArea.scrollTo(scrollLeft, scrollTop);
}

/** The cell that a node of the page is part of, or undefined. */
function cellOfNode(node) {
  const found = (node instanceof Element ? node : node?.parentElement)?.closest(".cell");
  return found ? Number(found.dataset.cell) : undefined;
}

/** Where a cell lies `along` its line, and `across` the lines from the start of the window. */
function positionOf(cell) {
  const box = cellElements.get(cell).querySelector(".body").getBoundingClientRect();
  const frame = textArea.getBoundingClientRect();
  const x = (box.left + box.right) / 2;
  const y = (box.top + box.bottom) / 2;
  if (isVertical()) return { along: y, across: frame.right - x };
  return { along: x, across: y - frame.top };
}

const windowSize = () => (isVertical() ? textArea.clientWidth : textArea.clientHeight);
const lineSize = () => parseFloat(getComputedStyle(textArea).lineHeight);
const firstVisibleCell = () => [...cellElements.keys()].find((cell) => positionOf(cell).across > 0);

/** Scrolls on through the text, which in columns is to the left. Returns whether it moved. */
function scrollOn(pixels) {
  const { scrollLeft, scrollTop } = textArea;
  textArea.scrollBy(isVertical() ? { left: -pixels } : { top: pixels });
  return Math.abs(textArea.scrollLeft - scrollLeft + textArea.scrollTop - scrollTop) >= 1;
}

/** The whole book, with a few elements for each paragraph and not for each cell. */
function drawForPrinting() {
  const draw = (cell) => valueOf(cell, "head") + cellTexts[cell] + valueOf(cell, "tail");
  const sheets = byId("print");
  sheets.replaceChildren();
  for (const [first, last] of allParagraphs()) sheets.append(paragraphElement(first, last, draw));
  sheets.normalize();
}
