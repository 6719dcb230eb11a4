// Finding a phrase anywhere in the book, whatever its signs and script, and jumping to a heading.

// Every form of a character is read as the first of its group: 學 and 斈 as 学.
const foldedForms = new Map();
for (const group of book.forms) {
  const forms = [...group];
  for (const form of forms) foldedForms.set(form, forms[0]);
}

/** The text as it is searched: without signs, spaces, selectors, case or variant forms. */
function folded(text) {
  const kept = text.toLowerCase().replace(/[\p{P}\s\p{Variation_Selector}]/gu, "");
  return [...kept].map((form) => foldedForms.get(form) ?? form).join("");
}

/** The folded book, and the cell of each unit. The notes come last, so none breaks a phrase. */
function buildSearchIndex() {
  const foldedTexts = new Map([...new Set(cellTexts)].map((text) => [text, folded(text)]));
  const all = range(0, cellCount - 1);
  const pieces = [];
  const cells = [];
  for (const cell of [...all.filter((cell) => !isNote(cell)), ...all.filter(isNote)]) {
    const piece = foldedTexts.get(cellTexts[cell]);
    pieces.push(piece);
    for (let unit = 0; unit < piece.length; unit++) cells.push(cell);
  }
  return { text: pieces.join(""), cells };
}

let searchIndex; // built when it is first needed

/** The first and last cells of each match, in order. */
function findPhrase(phrase) {
  const wanted = folded(phrase);
  if (!wanted) return [];
  searchIndex ??= buildSearchIndex();
  const { text, cells } = searchIndex;
  const matches = [];
  for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + wanted.length)) {
    const first = cells[at];
    const last = cells[at + wanted.length - 1];
    if (book.notes[first] === book.notes[last]) matches.push([first, last]);
  }
  return matches.sort((a, b) => a[0] - b[0]);
}

/** Selects the next match (step 1), the one before (-1), or the first from the cursor on (0). */
function search(step) {
  const phrase = byId("search").value;
  const matches = findPhrase(phrase);
  if (!matches.length) {
    byId("matches").textContent = phrase ? "0" : "";
    return;
  }
  const [from] = selectedSpan();
  let index =
    step < 0
      ? matches.findLastIndex(([first]) => first < from)
      : matches.findIndex(([first]) => first >= from + step);
  if (index < 0) index = step < 0 ? matches.length - 1 : 0; // round the end of the book
  const [first, last] = matches[index];
  byId("matches").textContent = `${index + 1} / ${matches.length}`;
  setCursor(last, first); // `select` would take the caret out of the search box
  cellElements.get(last).scrollIntoView({ block: "nearest", inline: "nearest" });
}

function listHeadings() {
  const LONGEST = 24; // characters
  for (const first of book.headings) {
    const [, last] = paragraphAround(first);
    const cells = range(first, last).filter((cell) => !isNote(cell));
    const texts = cells.slice(0, LONGEST).map((cell) => cellTexts[cell]);
    byId("headings").append(new Option(texts.join(""), first));
  }
  byId("headings").hidden = book.headings.length === 0;
}

function listPages() {
  for (const page of pageStarts.keys()) {
    byId("page").append(new Option(`${page + 1} / ${pageStarts.length}`, page));
  }
}
