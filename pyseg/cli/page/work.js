// The editor's decisions, and keeping them in the browser.
//
// A decision is { cell, field, value, time, context }. Its field is "head", "tail", "ends", or
// "waived" for a sign that may stay without a partner. The value null takes a decision back.
//
// Each decision has a key of its own in the storage, and the later of two for one key wins. So a
// tab writes only what it has decided, and cannot save an old state over another tab's work.

const decisions = new Map(); // by name
const unsaved = new Set(); // the names of those that the browser would not keep
let latestTime = 0;

const decisionName = (cell, field) => `${cell} ${field}`;
const decidedValue = (cell, field) => decisions.get(decisionName(cell, field))?.value ?? null;
const isDecided = (cell, field) => decidedValue(cell, field) !== null;
const valueOf = (cell, field) => decidedValue(cell, field) ?? originalValue(cell, field);
const isChanged = (cell, field) => valueOf(cell, field) !== originalValue(cell, field);

/** Whether something from the storage or from a file has the shape of a decision. */
function isDecision(candidate) {
  const { cell, field, value, time, context } = candidate ?? {};
  if (!Number.isInteger(cell) || cell < 0 || !Number.isFinite(time)) return false;
  if (typeof context !== "string") return false;
  if (field === "ends" || field === "waived") return value === null || typeof value === "boolean";
  if (!SIDES.includes(field)) return false;
  // Only punctuation may reach the text, and none that markup gives a meaning to.
  return value === null || (typeof value === "string" && /^[^\P{P}&\\]*$/u.test(value));
}

/** Takes a decision, unless there is a later one. Returns whether it did. */
function remember(decision) {
  const name = decisionName(decision.cell, decision.field);
  if (decision.cell >= cellCount || decisions.get(name)?.time >= decision.time) return false;
  decisions.set(name, decision);
  latestTime = Math.max(latestTime, decision.time);
  return true;
}

function readDecision(key) {
  const stored = readStored(key);
  if (!Array.isArray(stored)) return null;
  const [, cell, field] = key.split(" ");
  const [value, time, context] = stored;
  const decision = { cell: Number(cell), field, value, time, context };
  return isDecision(decision) ? decision : null;
}

/** Those of the book with this id. */
function storedDecisions(id) {
  const keys = storedKeys().filter((key) => key.startsWith(keyPrefix(id)));
  return keys.map(readDecision).filter(Boolean);
}

function saveDecisions() {
  for (const name of unsaved) {
    const { value, time, context } = decisions.get(name);
    if (!writeStored(OWN_PREFIX + name, [value, time, context])) return;
    unsaved.delete(name);
  }
}

/** Remembers and saves those of these decisions that are news, and returns them. */
function keep(candidates) {
  const news = candidates.filter(remember);
  for (const { cell, field } of news) unsaved.add(decisionName(cell, field));
  saveDecisions();
  while (unsaved.size && dropCarriedCopies()) saveDecisions();
  return news;
}

/** Makes decisions of changes, each of which is { cell, field, value }. */
function decide(changes) {
  // No two get the same time, and none gets an earlier one if the clock is put back.
  const now = Math.max(Date.now(), latestTime + 1);
  const dated = changes.map(({ cell, field, value }, index) => {
    return { cell, field, value, time: now + index, context: contextOf(cell) };
  });
  return keep(dated);
}

/** Reads what has been saved since this tab last looked, and returns it. */
function catchUp() {
  return storedDecisions(book.id).filter(remember);
}

/** How many cells the editor has changed. */
function changedCount() {
  const cells = new Set();
  for (const { cell, field } of decisions.values()) {
    if (field !== "waived" && isChanged(cell, field)) cells.add(cell);
  }
  return cells.size;
}

const endsParagraph = (cell) => cell === cellCount - 1 || valueOf(cell, "ends");
const startsParagraph = (cell) => cell === 0 || endsParagraph(cell - 1);

/** The first and last cells of the paragraph that this one is in. */
function paragraphAround(cell) {
  let first = cell;
  let last = cell;
  while (!startsParagraph(first)) first--;
  while (!endsParagraph(last)) last++;
  return [first, last];
}

/** The first and last cells of every paragraph. */
function allParagraphs() {
  const candidates = new Set([...originalEnds, cellCount - 1]);
  for (const { cell, field } of decisions.values()) {
    if (field === "ends") candidates.add(cell);
  }
  const lasts = [...candidates].filter((cell) => cell >= 0 && endsParagraph(cell));
  lasts.sort((a, b) => a - b);
  return lasts.map((last, index) => [(lasts[index - 1] ?? -1) + 1, last]);
}
