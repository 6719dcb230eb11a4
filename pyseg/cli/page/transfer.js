// Taking up work that was done on another page: of this text, or of an earlier state of it.
//
// Work is { id, decisions, place }, where the id is that of the text that it was done on.

const SAME_BOOK = 0.5; // the share of a text's samples that must be here, for it to be this book

const isPlace = (place) => Number.isInteger(place?.cell) && typeof place.context === "string";

/** The work, fitted to this text: { found, lost, place }. */
function fitted(work) {
  const places = isPlace(work.place) ? [work.place] : [];
  const isSameText = work.id === book.id;
  const { found, lost } = isSameText
    ? { found: work.decisions, lost: [] }
    : relocate([...work.decisions, ...places]);
  const isPossible = ({ cell, field, value }) =>
    field !== "ends" || value === null || !paragraphObstacle(cell, value);

  const candidates = found.filter(isDecision);
  const impossible = candidates.filter((decision) => !isPossible(decision));
  return {
    found: candidates.filter(isPossible),
    lost: [...lost.filter(isDecision), ...impossible].filter(({ value }) => value !== null),
    place: isSameText ? places[0] : found.find((item) => !isDecision(item)),
  };
}

const aboutText = (id) => readStored(`${keyPrefix(id)}about`);

/** The ids of the other texts that this browser has seen under the same file name. */
function namesakes() {
  const ids = storedKeys().map((key) => key.match(/^pyseg\/(\S+) about$/)?.[1]);
  return ids.filter((id) => id && id !== book.id && aboutText(id)?.name === book.name);
}

function isSameBook(id) {
  const { samples } = aboutText(id);
  return relocate(samples).found.length >= SAME_BOOK * samples.length;
}

/** Takes up what is new in the work on the namesakes. Returns { count, lost, place }. */
function takeUpNamesakes() {
  const result = { count: 0, lost: [], place: undefined };
  for (const id of namesakes()) {
    const seenKey = `${OWN_PREFIX}seen ${id}`;
    const seenUntil = readStored(seenKey) ?? 0;
    const theirs = storedDecisions(id);
    const newest = theirs.reduce((time, decision) => Math.max(time, decision.time), 0);
    if (newest <= seenUntil) continue;

    if (isSameBook(id)) {
      const work = fitted({ id, decisions: theirs, place: readStored(`${keyPrefix(id)}place`) });
      result.count += keep(work.found).length;
      result.lost = result.lost.concat(work.lost.filter(({ time }) => time > seenUntil));
      result.place ??= work.place;
    }
    if (!unsaved.size) writeStored(seenKey, newest);
  }
  return result;
}

/**
 * Makes room in a full storage: a namesake need not keep what this text has a saved copy of.
 * Returns whether there was any such thing.
 */
function dropCarriedCopies() {
  const saved = storedDecisions(book.id);
  const times = new Set(saved.map((decision) => decision.time)); // a copy keeps its time
  let madeRoom = false;
  for (const id of namesakes()) {
    for (const { cell, field } of storedDecisions(id).filter(({ time }) => times.has(time))) {
      localStorage.removeItem(keyPrefix(id) + decisionName(cell, field));
      localStorage.removeItem(`${keyPrefix(id)}seen ${book.id}`); // so that it can take them back
      madeRoom = true;
    }
  }
  return madeRoom;
}

/** The signs on one side of a cell that markup or a note parts from it, or that are elements. */
function distantSigns(cell, side) {
  const signs = originalSigns(cell, side);
  const firstIfTouching = side === "tail" ? cellStops[cell] : cellStarts[cell] - signs.length;
  const distant = signs.filter(({ start, stop }, index) => {
    return start !== firstIfTouching + index || stop > start + 1;
  });
  return distant.map(({ sign }) => sign).join("");
}

/**
 * The pages of pyseg 0.1 keep a list of [character, head, tail] under the digest of the punctuated
 * text. They count only Han characters, and know only the signs that touch them.
 */
function takeUpEditList() {
  const edits = readStored(`pyseg:${book.digest}`)?.edits;
  if (!Array.isArray(edits)) return 0;
  const notHan = new Set(book.notHan);
  const hanCells = range(0, cellCount - 1).filter((cell) => !notHan.has(cell));

  const candidates = [];
  for (const [index, [character, head, tail]] of edits.entries()) {
    const cell = hanCells[character];
    if (cell === undefined) continue;
    const time = index + 1; // before any decision that was made here
    const common = { cell, time, context: contextOf(cell) };
    candidates.push({ ...common, field: "head", value: distantSigns(cell, "head") + head });
    candidates.push({ ...common, field: "tail", value: tail + distantSigns(cell, "tail") });
  }
  const news = keep(candidates.filter(isDecision));
  return new Set(news.map((decision) => decision.cell)).size;
}
