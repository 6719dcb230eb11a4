// Finding a cell again in a text that has been corrected since, by the characters around it.

const HALF = 12; // a context has so many characters up to and with its cell, and so many after
const FEWEST_TO_MATCH = 4; // half a context is shorter at the ends of a book
const NEARBY = 30; // cells
const SMALL_CORRECTION = 4; // cells that are put in or taken out at one spot

/** One UTF-16 unit for a cell, so that an index into a string of them counts cells. */
function letterOf(text) {
  const code = text.codePointAt(0) ?? 0;
  const [PRIVATE_USE, PRIVATE_USE_SIZE] = [0xe000, 0x1900];
  return String.fromCharCode(code > 0xffff ? PRIVATE_USE + (code % PRIVATE_USE_SIZE) : code);
}

const letters = " ".repeat(HALF - 1) + cellTexts.map(letterOf).join("") + " ".repeat(HALF);
const contextOf = (cell) => letters.slice(cell, cell + 2 * HALF);
const halvesOf = (context) => [context.slice(0, HALF), context.slice(HALF)];

/** Places from all over the book, by which another state of it can be recognised. */
function sampleContexts() {
  const COUNT = 16;
  const cells = range(0, COUNT - 1).map((index) => Math.floor((index * cellCount) / COUNT));
  return cells.map((cell) => ({ cell, context: contextOf(cell) }));
}

/** Where each half of these contexts occurs in `letters`. It takes one pass over the book. */
function findHalves(contexts) {
  const places = new Map(contexts.flatMap(halvesOf).map((half) => [half, []]));
  for (let place = 0; place + HALF <= letters.length; place++) {
    places.get(letters.slice(place, place + HALF))?.push(place);
  }
  return places;
}

/** Characters may have been put in or taken out between a cell and the half that follows it. */
function adjusted(cell, before) {
  const ending = before.slice(-2); // the cell, and the one before it
  const shifts = range(-SMALL_CORRECTION, SMALL_CORRECTION);
  shifts.sort((a, b) => Math.abs(a) - Math.abs(b));
  return cell + (shifts.find((shift) => letters.endsWith(ending, cell + shift + HALF)) ?? 0);
}

/** The cell that has this context, or undefined. One half is enough if the other was corrected. */
function bestCell(context, expected, places) {
  const cellsWith = (half, shift) => {
    const isTooShort = half.trim().length < FEWEST_TO_MATCH;
    return isTooShort ? [] : places.get(half).map((place) => place - shift);
  };
  const [before, after] = halvesOf(context);
  const byAfter = cellsWith(after, HALF).map((cell) => adjusted(cell, before));
  const candidates = [...new Set([...cellsWith(before, 0), ...byAfter])]
    .filter((cell) => cell >= 0 && cell < cellCount)
    .sort((a, b) => Math.abs(a - expected) - Math.abs(b - expected));

  // Books repeat their phrases, so half a match nearby counts for more than a whole one far off.
  if (candidates.length === 1 || Math.abs(candidates[0] - expected) <= NEARBY) return candidates[0];
  return candidates.find((cell) => contextOf(cell) === context);
}

/** Gives each { cell, context } from another text its cell in this one, if that can be found. */
function relocate(items) {
  const places = findHalves(items.map((item) => item.context));
  const found = [];
  const lost = [];
  let drift = 0; // how far the last one had moved
  for (const item of [...items].sort((a, b) => a.cell - b.cell)) {
    const cell = bestCell(item.context, item.cell + drift, places);
    if (cell === undefined) {
      lost.push(item);
    } else {
      drift = cell - item.cell;
      found.push({ ...item, cell, context: contextOf(cell) });
    }
  }
  return { found, lost };
}
