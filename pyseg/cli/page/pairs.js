// Quotation marks and 《》: which belong together, and which have no partner.
//
// Pairs nest within a passage, which is the main text of a paragraph or one of its notes.

/** The cells of the passage that this cell is in. */
function passageAround(cell) {
  const paragraph = range(...paragraphAround(cell));
  return paragraph.filter((other) => book.notes[other] === book.notes[cell]);
}

/** The quotation marks and brackets of these cells, in order. */
function pairSignsOf(cells) {
  const found = [];
  for (const cell of cells) {
    for (const side of SIDES) {
      for (const [index, sign] of [...valueOf(cell, side)].entries()) {
        const kind = pairKind(sign);
        if (kind) found.push({ cell, side, index, sign, kind, opens: isOpener(sign, side) });
      }
    }
  }
  return found;
}

/** A passage's pairs, each { kind, opener, closer }, the inner ones first; and its stray signs. */
function matchPairs(cells) {
  const pairs = [];
  const strays = [];
  const stack = []; // the openers that are waiting
  for (const item of pairSignsOf(cells)) {
    if (item.opens) {
      stack.push(item);
      continue;
    }
    const depth = stack.findLastIndex((opener) => closerOf(opener.sign) === item.sign);
    if (depth < 0) {
      strays.push(item);
      continue;
    }
    const [opener, ...neverClosed] = stack.splice(depth);
    pairs.push({ kind: item.kind, opener, closer: item });
    strays.push(...neverClosed);
  }
  return { pairs, strays: strays.concat(stack) };
}

/** The signs with no partner among these cells of one paragraph, whichever passage they are in. */
function straysAmong(cells) {
  const passages = new Map();
  for (const cell of cells) {
    const note = book.notes[cell];
    if (!passages.has(note)) passages.set(note, []);
    passages.get(note).push(cell);
  }
  return [...passages.values()].flatMap((passage) => matchPairs(passage).strays);
}

const encloses = (pair, first, last) => pair.opener.cell <= first && last <= pair.closer.cell;
const liesWithin = (pair, first, last) => first <= pair.opener.cell && pair.closer.cell <= last;

/** CORNERS or CURLS: what the cell's paragraph has, or had, or else what suits its script. */
function quotationStyle(cell) {
  const paragraph = range(...paragraphAround(cell));
  for (const read of [valueOf, originalValue]) {
    const signs = paragraph.map((other) => read(other, "head") + read(other, "tail")).join("");
    const [quote] = signs.match(/[「『』」“‘’”]/) ?? [];
    if (quote) return "「『』」".includes(quote) ? CORNERS : CURLS;
  }
  const number = book.paragraphEnds.findLastIndex((last) => last < cell) + 1;
  return book.cornerParagraphs[number] ? CORNERS : CURLS;
}

/** The opener for a new pair around first to last. Nested ones alternate: 「『「 and 《〈《. */
function newOpener(kind, first, last) {
  const { pairs, strays } = matchPairs(passageAround(first));
  const around = pairs.filter((pair) => pair.kind === kind && encloses(pair, first, last));
  const unclosed = strays.filter((item) => item.kind === kind && item.opens && item.cell <= first);
  const openers = kind === TITLE ? "《〈" : quotationStyle(first);
  return openers[(around.length + unclosed.length) % 2];
}

/** Speech takes its last mark inside: 曰：「諾。」 A phrase leaves it outside: 所謂「君子」。 */
function isSpeech(first, last) {
  const previous = passageAround(first).findLast((cell) => cell < first);
  const introduction = previous === undefined ? "：" : markOf(valueOf(previous, "tail"));
  const isIntroduced = isColon(introduction) || endsSentence(introduction);
  return isIntroduced && endsSentence(markOf(valueOf(last, "tail")));
}
