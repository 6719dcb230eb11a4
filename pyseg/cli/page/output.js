// The corrected text. It is book.text with a splice, { start, stop, text }, for each change, so
// layout and markup stay as they were.

const LINE_END = /\r*\n|[\r\v\f\x1c-\x1e\x85\u2028\u2029]/;
const LINE_END_WITH_SPACES = new RegExp(`(?:\\s*(?:${LINE_END.source})\\s*)+`, "g");
const newline = book.text.match(/\r?\n|\r/)?.[0] ?? "\n";

const insertion = (offset, text) => ({ start: offset, stop: offset, text });

/** How a sign is written in place of another: <c n="。"/> becomes <c n="，"/>. */
function respelled(original, sign) {
  const spelling = book.text.slice(original.start, original.stop);
  // An ASCII mark could also be part of the markup, as the ; of &#59; is.
  const isUnmistakable = original.sign > "\x7f" && spelling.includes(original.sign);
  return isUnmistakable ? spelling.replaceAll(original.sign, sign) : spelled(sign, []);
}

/** How a new sign is written. One that has only moved keeps its spelling. */
function spelled(sign, removed) {
  const moved = removed.find((original) => original.sign === sign);
  if (moved) return book.text.slice(moved.start, moved.stop);
  // ASCII signs such as " and , mean something in markup. Their full-width forms do not.
  const TO_FULL_WIDTH = 0xfee0;
  return isMarkup && sign <= "~" ? String.fromCharCode(sign.charCodeAt(0) + TO_FULL_WIDTH) : sign;
}

// Where a cell starts and stops, with its signs.
const headStart = (cell) => originalSigns(cell, "head")[0]?.start ?? cellStarts[cell];
const tailStop = (cell) => originalSigns(cell, "tail").at(-1)?.stop ?? cellStops[cell];

function signSplices(cell, side) {
  const signs = valueOf(cell, side);
  const originals = originalSigns(cell, side);
  const matches = matchOriginals(signs, originals);
  const removed = originals.filter((original) => !matches.includes(original));
  const splices = [];
  let offset = side === "head" ? headStart(cell) : cellStops[cell];
  for (const [index, match] of matches.entries()) {
    if (!match) {
      splices.push(insertion(offset, spelled(signs[index], removed)));
      continue;
    }
    if (match.sign !== signs[index]) {
      splices.push({ ...match, text: respelled(match, signs[index]) });
    }
    offset = match.stop;
  }
  return splices.concat(removed.map((original) => ({ ...original, text: "" })));
}

const textAfter = (cell) => book.text.slice(cellStops[cell], cellStarts[cell + 1]);
const linesAfter = (cell) => textAfter(cell).split(LINE_END);

/** Why a paragraph cannot be made to end, or not to end, after a cell: in English and Chinese. */
function paragraphObstacle(cell, ends) {
  if (ends === originalEnds.has(cell)) return undefined;
  if (isMarkup) {
    return [
      "This file's markup sets its paragraphs. Split or join them there, and make the page again.",
      "此文件的段落由标记决定。请在原文件中分段或合并，再重新生成本页。",
    ];
  }
  if (cell >= cellCount - 1) return ["The text ends here.", "此处已是全文末尾。"];
  if (ends && isNote(cell + 1)) return ["A note stays with its paragraph.", "注文不能另起一段。"];
  // A header is known by having a line to itself, and a line's number by starting it. A page mark
  // such as <pb:1a> can stand anywhere.
  const lines = linesAfter(cell).slice(1);
  const hasHeader = lines.slice(0, -1).some((line) => /^\s*[^\s<¶]/.test(line));
  const hasLineNumber = lines.some((line) => /^\w/.test(line));
  if (!ends && (hasHeader || hasLineNumber)) {
    return [
      "A header or a line number stands between these paragraphs.",
      "两段之间有页眉或行号，不能合并。",
    ];
  }
  return undefined;
}

/** A new paragraph is set off and indented like the one that it is cut from. */
function splitSplices(cell) {
  const number = book.paragraphEnds.findLastIndex((last) => last < cell);
  const first = (book.paragraphEnds[number] ?? -1) + 1;
  const last = book.paragraphEnds[number + 1] ?? cellCount - 1;
  const before = book.text.slice(cellStops[first - 1] ?? 0, cellStarts[first]).split(LINE_END);
  const [indent] = before.at(-1).match(/[ \t\u3000]*(?=\S*$)/);
  const offset = headStart(cell + 1);

  // Where lines are wrapped, a line end alone does not end a paragraph. A blank line does.
  const linesBetween = book.text.slice(tailStop(cell), offset).split(LINE_END);
  if (linesBetween.length > 1) return [insertion(offset - linesBetween.at(-1).length, newline)];
  const isWrapped = LINE_END.test(book.text.slice(cellStarts[first], cellStops[last]));
  const neighbouring = first > 0 ? before : linesAfter(last);
  const hasBlankLine = neighbouring.slice(1, -1).some((line) => !line.trim());
  return [insertion(offset, newline.repeat(isWrapped || hasBlankLine ? 2 : 1) + indent)];
}

function joinSplices(cell) {
  const isWord = (other) => /^[\p{Script=Latin}\d]/u.test(cellTexts[other]);
  const text = isWord(cell) && isWord(cell + 1) ? " " : "";
  return [...textAfter(cell).matchAll(LINE_END_WITH_SPACES)].map((match) => {
    const start = cellStops[cell] + match.index;
    return { start, stop: start + match[0].length, text };
  });
}

function splicesFor({ cell, field, value }) {
  if (field === "waived" || !isChanged(cell, field)) return [];
  if (field !== "ends") return signSplices(cell, field);
  if (paragraphObstacle(cell, value)) return []; // it was decided on a text with another layout
  return value ? splitSplices(cell) : joinSplices(cell);
}

/** Markup that spells out its Han characters gets its signs spelt out, as pyseg itself writes. */
function encoded(text) {
  if (!isMarkup) return text;
  if (book.isAscii) {
    const escape = (code) => `\\u${code.toString(16).padStart(4, "0")}`;
    const spell = (code) => (book.format === "jsonl" ? escape(code) : `&#${code};`);
    return text.replace(/[^\0-\x7f]/g, (sign) => spell(sign.charCodeAt(0)));
  }
  // A browser writes nothing but UTF-8, so markup must not go on declaring anything else.
  const XML_ENCODING = /^(\ufeff?<\?xml[^>]*encoding\s*=\s*["'])(?!utf-8)[^"']*/i;
  const HTML_CHARSET = /(<meta\s[^>]*charset\s*=\s*["']?)(?!["']|utf-8)[\w-]+/i;
  const declared = text.replace(XML_ENCODING, "$1UTF-8");
  return book.format === "html" ? declared.replace(HTML_CHARSET, "$1UTF-8") : declared;
}

function correctedText() {
  // Insertions at one offset go in this order: a tail, a paragraph's end, the next cell's head.
  const rank = ({ field }) => ["head", "tail", "ends"].indexOf(field);
  const inOrder = [...decisions.values()].sort((a, b) => a.cell - b.cell || rank(a) - rank(b));
  const splices = inOrder.flatMap(splicesFor).sort((a, b) => a.start - b.start);

  let text = "";
  let done = 0;
  for (const splice of splices) {
    text += book.text.slice(done, splice.start) + splice.text;
    done = Math.max(done, splice.stop);
  }
  return encoded(text + book.text.slice(done));
}
