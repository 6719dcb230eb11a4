// The editor's commands. Each acts at the cursor, or on the selected span.

/** Changes to several heads and tails, which are made as one step. */
class Draft {
  changes = new Map();

  change(cell, field, transform) {
    const name = decisionName(cell, field);
    const value = transform(this.changes.get(name)?.value ?? valueOf(cell, field));
    this.changes.set(name, { cell, field, value });
  }

  /** Puts a sign, or "", in place of one that pairs.js has found. */
  replace({ cell, side, index }, sign) {
    this.change(cell, side, (signs) => replaced(signs, index, sign));
  }

  commit() {
    commit([...this.changes.values()]);
    select(current);
  }
}

function changeSigns(side, transform) {
  const draft = new Draft();
  draft.change(current, side, transform);
  draft.commit();
}

const setMark = (mark) => changeSigns("tail", (tail) => withMark(tail, mark));
const moveMark = () => changeSigns("tail", withMarkMoved);

function cycleMark() {
  const marks = ["", ...MARKS];
  const index = marks.indexOf(markOf(valueOf(current, "tail")));
  setMark(marks[(index + 1) % marks.length]);
}

/** Takes out every sign after the character, or every sign of the span. */
function clearSigns() {
  const draft = new Draft();
  if (anchor === null) {
    draft.change(current, "tail", () => "");
  } else {
    for (const cell of range(...selectedSpan())) {
      const sides = SIDES.filter((side) => valueOf(cell, side));
      for (const side of sides) draft.change(cell, side, () => "");
    }
  }
  draft.commit();
}

/** Takes out the last sign after the character, or else the last one before it. */
function removeLastSign() {
  const side = valueOf(current, "head") && !valueOf(current, "tail") ? "head" : "tail";
  changeSigns(side, (signs) => signs.slice(0, -1));
}

/** Agrees with the character's signs as they stand, and goes on to the next place to review. */
function accept() {
  const changes = openDoubts(current).map(({ field }) => {
    const cell = holderOf(current, field);
    return { cell, field, value: valueOf(cell, field) };
  });
  if (openStrays(current).length) changes.push({ cell: current, field: "waived", value: true });
  commit(changes);
  goToReview(1);
}

function toggleParagraph() {
  const cell = holderOf(current, "ends");
  const ends = !valueOf(cell, "ends");
  const obstacle = paragraphObstacle(cell, ends);
  if (obstacle) {
    say(...obstacle);
    return;
  }
  commit([{ cell, field: "ends", value: ends }]);
  select(current);
}

// Pairs

/** Whether a pair goes inside a new one of this kind. Of two with one span, it is 「《詩》」. */
function goesInside(pair, kind, first, last) {
  const hasSameSpan = encloses(pair, first, last);
  return liesWithin(pair, first, last) && !(hasSameSpan && kind === TITLE);
}

/** The head of `first`, with the opener of a pair that reaches to `last`. */
function withOpener(opener, first, last) {
  const { pairs } = matchPairs(passageAround(first));
  const head = valueOf(first, "head");
  const inner = pairs
    .filter((pair) => pair.opener.cell === first && pair.opener.side === "head")
    .filter((pair) => goesInside(pair, pairKind(opener), first, last));
  return inserted(head, Math.min(head.length, ...inner.map((pair) => pair.opener.index)), opener);
}

/** The tail of `last`, with the closer of a pair that starts at `first`. */
function withCloser(closer, first, last) {
  const { pairs } = matchPairs(passageAround(last));
  const kind = pairKind(closer);
  const tail = valueOf(last, "tail");
  const closing = pairs.filter((pair) => pair.closer.cell === last && pair.closer.side === "tail");
  const inner = closing.filter((pair) => goesInside(pair, kind, first, last));
  const outer = closing.filter((pair) => !inner.includes(pair));

  const afterInner = Math.max(0, ...inner.map((pair) => pair.closer.index + 1));
  const beforeOuter = Math.min(tail.length, ...outer.map((pair) => pair.closer.index));
  const afterMark = kind === QUOTATION && isSpeech(first, last) ? markIndex(tail) + 1 : 0;
  return inserted(tail, Math.min(beforeOuter, Math.max(afterInner, afterMark)), closer);
}

/** 「 and 『 change places in the quotations that gain or lose one around them. */
function alternate(draft, pairs) {
  for (const pair of pairs.filter(({ kind }) => kind === QUOTATION)) {
    const style = [CORNERS, CURLS].find((openers) => openers.includes(pair.opener.sign));
    if (!style) continue;
    const opener = style.replace(pair.opener.sign, "");
    draft.replace(pair.opener, opener);
    draft.replace(pair.closer, closerOf(opener));
  }
}

function unmarkPair(pair, pairs) {
  const draft = new Draft();
  if (pair.kind === QUOTATION) {
    const closedEarlier = pairs.slice(0, pairs.indexOf(pair));
    const isInside = (other) => liesWithin(other, pair.opener.cell, pair.closer.cell);
    alternate(draft, closedEarlier.filter(isInside));
  }
  draft.replace(pair.closer, "");
  draft.replace(pair.opener, "");
  draft.commit();
}

function markPair(kind, first, last, pairs) {
  const inside = pairs.filter((pair) => liesWithin(pair, first, last));
  const isApart = (pair) => pair.closer.cell < first || pair.opener.cell > last;
  const nests = (pair) => inside.includes(pair) || encloses(pair, first, last);
  if (!pairs.every((pair) => isApart(pair) || nests(pair))) {
    say("That would cross another pair.", "所选范围与另一对标号交叉。");
    return;
  }
  const opener = newOpener(kind, first, last);
  const draft = new Draft();
  draft.change(first, "head", () => withOpener(opener, first, last));
  draft.change(last, "tail", () => withCloser(closerOf(opener), first, last));
  if (kind === QUOTATION) {
    // The new opener has pushed along those of the inner pairs that share its head.
    const pushed = (sign) => ({ ...sign, index: sign.index + 1 });
    const moved = (pair) => ({ ...pair, opener: pushed(pair.opener) });
    alternate(draft, inside.map((pair) => (pair.opener.cell === first ? moved(pair) : pair)));
  }
  draft.commit();
}

/** Marks the span as a quotation or title, or unmarks it. With no span, unmarks the pair around. */
function togglePair(kind) {
  const [first, last] = selectedSpan();
  const passage = passageAround(first);
  if (!passage.includes(last)) {
    say("A pair must lie within one paragraph, or one note.", "标号须起止于同一段或同一注。");
    return;
  }
  const { pairs } = matchPairs(passage);
  const isChosen = (pair) =>
    encloses(pair, first, last) && (anchor === null || liesWithin(pair, first, last));
  const chosen = pairs.find((pair) => pair.kind === kind && isChosen(pair));
  if (chosen) unmarkPair(chosen, pairs);
  else markPair(kind, first, last, pairs);
}

/** Adds the opener that a later closer lacks. Otherwise removes an opener here, or adds one. */
function toggleOpener(kind) {
  const { strays } = matchPairs(passageAround(current));
  const waiting = strays.find((item) => item.kind === kind && !item.opens && item.cell >= current);
  const own = pairSignsOf([current]).find((item) => item.kind === kind && item.side === "head");
  if (own && !waiting) {
    changeSigns("head", (head) => replaced(head, own.index, ""));
    return;
  }
  const opener = waiting
    ? kind.openers[kind.closers.indexOf(waiting.sign)]
    : newOpener(kind, current, current);
  changeSigns("head", () => withOpener(opener, current, waiting?.cell ?? current));
}

/** Adds the closer that an earlier opener lacks. Otherwise removes a closer here, or adds one. */
function toggleCloser(kind) {
  const { pairs, strays } = matchPairs(passageAround(current));
  const isEarlier = (item) => item.kind === kind && item.opens && item.cell <= current;
  const waiting = strays.findLast(isEarlier);
  const own = pairSignsOf([current]).findLast((item) => item.kind === kind && item.side === "tail");
  if (own && !waiting) {
    changeSigns("tail", (tail) => replaced(tail, own.index, ""));
    return;
  }
  // With no opener waiting, the editor is moving the end of the pair around this character.
  const around = pairs.find((pair) => pair.kind === kind && encloses(pair, current, current));
  const opener = waiting ?? around?.opener;
  const closer = closerOf(opener?.sign ?? newOpener(kind, current, current));
  const first = opener?.cell ?? passageAround(current)[0];
  changeSigns("tail", () => withCloser(closer, first, current));
}

// With a span selected, the key for either end stands for the pair.
const openPair = (kind) => (anchor === null ? toggleOpener(kind) : togglePair(kind));
const closePair = (kind) => (anchor === null ? toggleCloser(kind) : togglePair(kind));
