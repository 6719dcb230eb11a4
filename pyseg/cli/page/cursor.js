// The chosen cell or span, moving it, and keeping the reading place.

let current = 0;
let anchor = null; // the other end of the span, if one is selected
let isExtending = false; // whether moves extend the span as if Shift were held: a finger has none

/** The first and last cells that are selected. */
function selectedSpan() {
  return [Math.min(current, anchor ?? current), Math.max(current, anchor ?? current)];
}

function showCursor() {
  const [first, last] = selectedSpan();
  for (const [cell, cellElement] of cellElements) {
    cellElement.classList.toggle("current", cell === current);
    cellElement.classList.toggle("selected", anchor !== null && first <= cell && cell <= last);
  }
  byId("select").setAttribute("aria-pressed", isExtending);
  byId("detail").replaceChildren(...remarksOn(current));
}

function setCursor(cell, newAnchor = null) {
  current = Math.max(0, Math.min(cell, cellCount - 1));
  anchor = newAnchor;
  if (anchor === null) isExtending = false;
  if (pageOf(current) !== shownPage) showPage(pageOf(current));
  showCursor();
  savePlace();
}

/** Sets the cursor, and brings it into view. */
function select(cell, newAnchor = null) {
  getSelection().removeAllRanges();
  setCursor(cell, newAnchor);
  cellElements.get(current)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** The anchor that a move leaves. */
const anchorAfterMove = (withShift) => (withShift || isExtending ? (anchor ?? current) : null);
const moveTo = (cell, withShift) => select(cell, anchorAfterMove(withShift));

function toggleExtending() {
  isExtending = !isExtending;
  select(current, isExtending ? current : null);
  if (isExtending) say("Now choose the other end of the span.", "请点选范围的另一端。");
}

/** The cell beside the current one in the next line (step 1) or the line before (-1). */
function cellInNextLine(step) {
  const from = positionOf(current);
  const halfLine = lineSize() / 2;
  let line; // how far across it lies, once it is reached
  let best;
  let cell = current + step;
  for (; cellElements.has(cell); cell += step) {
    const { along, across } = positionOf(cell);
    if (Math.abs(across - from.across) < halfLine) continue;
    line ??= across;
    if (Math.abs(across - line) >= halfLine) break;
    const distance = Math.abs(along - from.along);
    if (!best || distance < best.distance) best = { cell, distance };
  }
  return best?.cell ?? cell; // or else on to the next page
}

/** Columns run down, and follow each other to the left. */
function moveByArrow(key, withShift) {
  const [back, on, lineBack, lineOn] = isVertical()
    ? ["ArrowUp", "ArrowDown", "ArrowRight", "ArrowLeft"]
    : ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"];
  if (key === back) moveTo(current - 1, withShift);
  if (key === on) moveTo(current + 1, withShift);
  if (key === lineBack) moveTo(cellInNextLine(-1), withShift);
  if (key === lineOn) moveTo(cellInNextLine(1), withShift);
}

/** Goes a window on (step 1) or back (-1), and from the end of a page to the next. */
function moveByWindow(step) {
  const OVERLAP = 2; // lines that stay in view
  const distance = Math.max(lineSize(), windowSize() - OVERLAP * lineSize());
  if (scrollOn(step * distance)) setCursor(firstVisibleCell());
  else if (step > 0) select(pageStarts[shownPage + 1] ?? cellCount - 1);
  else select(pageStarts[shownPage] - 1);
}

/** Puts a cell's line first in the window. */
function scrollToStart(cell) {
  if (cellElements.has(cell)) scrollOn(positionOf(cell).across - lineSize());
}

function jumpTo(cell) {
  select(cell);
  scrollToStart(current);
}

function goToReview(step) {
  const cell = nextToReview(current, step);
  if (cell === undefined) say("Nothing is left to check.", "疑处已全部校完。");
  else select(cell);
}

/** Where the editor is reading: at the cursor, unless that has been scrolled out of sight. */
function readingPlace() {
  if (!cellCount) return null;
  const { across } = positionOf(current);
  const isInSight = across > 0 && across < windowSize();
  const cell = isInSight ? current : (firstVisibleCell() ?? current);
  return { cell, context: contextOf(cell) };
}

function savePlace(place = { cell: current, context: contextOf(current) }) {
  writeStored(`${OWN_PREFIX}place`, place);
}
