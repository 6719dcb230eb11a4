// The signs, and changes to a head or a tail. Each of those is a string of signs.

const MARKS = [..."，。？！、：；"];
const SEPARATOR = "·"; // 《漢書·藝文志》
const STRAIGHT_QUOTES = '"＂'; // these open in a head, and close in a tail

// openers[k] is closed by closers[k].
const QUOTATION = { openers: '“‘「『｢﹁﹃〝"＂', closers: '”’」』｣﹂﹄〞"＂' };
const TITLE = { openers: "《〈︽", closers: "》〉︾" };

// The openers of an outer and an inner quotation.
const CORNERS = "「『";
const CURLS = "“‘";

/** QUOTATION, TITLE or undefined. */
function pairKind(sign) {
  return [QUOTATION, TITLE].find((kind) => (kind.openers + kind.closers).includes(sign));
}

function isOpener(sign, side) {
  if (STRAIGHT_QUOTES.includes(sign)) return side === "head";
  return pairKind(sign)?.openers.includes(sign) ?? false;
}

function closerOf(opener) {
  const kind = pairKind(opener);
  return kind.closers[kind.openers.indexOf(opener)];
}

/** Any other sign is a mark, whether full-width, half-width or vertical. */
const isMark = (sign) => !pairKind(sign);
const markIndex = (signs) => [...signs].findIndex(isMark);
const markOf = (signs) => signs[markIndex(signs)] ?? "";

// A mark's forms share one Unicode normal form.
const endsSentence = (mark) => /[。.?!]/.test(mark.normalize("NFKC"));
const isColon = (mark) => mark.normalize("NFKC") === ":";

const inserted = (signs, index, sign) => signs.slice(0, index) + sign + signs.slice(index);
const replaced = (signs, index, sign) => signs.slice(0, index) + sign + signs.slice(index + 1);

/** The tail with this mark, which may be "". A new 。 goes inside a quotation, and a ， outside. */
function withMark(tail, mark) {
  if (markOf(tail)) return replaced(tail, markIndex(tail), mark);
  const quote = [...tail].findIndex((sign) => pairKind(sign) === QUOTATION);
  const goesInside = endsSentence(mark) && quote >= 0;
  return inserted(tail, goesInside ? quote : tail.length, mark);
}

/** 。」 becomes 」。 and the other way round. A title's 》 stays in front. */
function withMarkMoved(tail) {
  const mark = markOf(tail);
  const rest = withMark(tail, "");
  const quote = [...rest].findIndex((sign) => pairKind(sign) === QUOTATION);
  if (!mark || quote < 0) return tail;
  return tail.endsWith(mark) ? inserted(rest, quote, mark) : rest + mark;
}

/**
 * For each sign of `signs`, the original that it stands for, or undefined if it is new.
 * A mark stands for the mark that it has replaced.
 */
function matchOriginals(signs, originals) {
  let unused = originals;
  return [...signs].map((sign) => {
    const fits = (original) => original.sign === sign || (isMark(original.sign) && isMark(sign));
    const index = unused.findIndex(fits);
    const match = unused[index];
    unused = unused.slice(index + 1);
    return match;
  });
}
