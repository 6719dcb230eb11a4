// Keys, buttons, the mouse and fingers.

// Each has its button's label, its key, what it does, and any other characters that stand for it.
const SIGN_TOOLS = [
  ["∅", " ", () => setMark("")],
  ...MARKS.map((mark, index) => [mark, ",.?!\\:;"[index], () => setMark(mark)]),
  [SEPARATOR, "`", () => setMark(SEPARATOR)],
  ["「", "[", () => openPair(QUOTATION), "【“‘『"],
  ["」", "]", () => closePair(QUOTATION), "】”’』"],
  ["《", "<", () => openPair(TITLE)],
  ["》", ">", () => closePair(TITLE)],
  ["「」", "q", () => togglePair(QUOTATION)],
  ["《》", "t", () => togglePair(TITLE)],
  ["。⇄」", "x", moveMark],
  ["⌫", "Backspace", removeLastSign],
  ["¶", "Enter", toggleParagraph],
];
const KEY_LABELS = { " ": "Space", "Backspace": "", "Enter": "↵" };

function focusSearch() {
  byId("search").focus();
  byId("search").select();
}

const KEYS = new Map([
  ["a", accept],
  ["n", () => goToReview(1)],
  ["p", () => goToReview(-1)],
  ["u", undo],
  ["r", redo],
  ["s", toggleExtending],
  ["/", focusSearch],
  ["Delete", clearSigns],
  ["Escape", () => select(current)],
  ["PageDown", () => moveByWindow(1)],
  ["PageUp", () => moveByWindow(-1)],
  ["Home", () => select(0)],
  ["End", () => select(cellCount - 1)],
]);
for (const [label, key, action, others = ""] of SIGN_TOOLS) {
  for (const name of [key, label, ...others]) KEYS.set(name, action);
}

// With Ctrl, or with Command on a Mac.
const SHORTCUTS = new Map([
  ["z", (event) => (event.shiftKey ? redo() : undo())],
  ["y", redo],
  ["f", focusSearch],
  ["s", saveWork],
]);

// What a key of an American keyboard types, without Shift and with it.
const KEYS_BY_CODE = {
  Space: "  ",
  Comma: ",<",
  Period: ".>",
  Slash: "/?",
  Digit1: "1!",
  Semicolon: ";:",
  Backslash: "\\|",
  BracketLeft: "[{",
  BracketRight: "]}",
  Backquote: "`~",
};

/** An input method reports every key as "Process", and leaves only its place on the keyboard. */
function keyOf({ key, code, shiftKey }) {
  if (key !== "Process") return key.length === 1 ? key.toLowerCase() : key;
  if (code.startsWith("Key")) return code.at(-1).toLowerCase();
  return KEYS_BY_CODE[code]?.[shiftKey ? 1 : 0] ?? code;
}

function actionFor(event) {
  const key = keyOf(event);
  const { target } = event;
  if (event.isComposing || target.closest("dialog")) return undefined;
  // Many keyboards need AltGr or Option for [ ] and \, and Windows reports AltGr as Ctrl with Alt.
  const isThirdLevel = event.altKey && "[]\\".includes(key);
  if (event.altKey && !isThirdLevel) return undefined;
  if ((event.ctrlKey || event.metaKey) && !isThirdLevel) {
    const undoesTyping = target.matches("input") && "zy".includes(key);
    return undoesTyping ? undefined : SHORTCUTS.get(key);
  }
  if (target.matches("input, select")) return undefined;
  if (target.matches("button") && [" ", "Enter"].includes(key)) return undefined;
  if (key.startsWith("Arrow")) return () => moveByArrow(key, event.shiftKey);
  return KEYS.get(key);
}

const focusText = () => textArea.focus({ preventScroll: true });

function connectKeys() {
  document.addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}

/** Nothing is searched for while an input method is still composing it. */
function connectSearchBox() {
  const COMPOSING = 229; // the key code. Safari ends the composition before it reports its Enter.
  const box = byId("search");
  box.addEventListener("input", (event) => {
    if (!event.isComposing) search(0);
  });
  box.addEventListener("compositionend", () => search(0));
  box.addEventListener("keydown", (event) => {
    if (event.isComposing || event.keyCode === COMPOSING) return;
    if (event.key === "Enter") search(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") focusText();
  });
}

function connectButtons() {
  for (const [label, key, action] of SIGN_TOOLS) {
    const hint = element("kbd", "", KEY_LABELS[key] ?? key.toUpperCase());
    const button = byId("signs").appendChild(element("button", "", label, hint));
    button.addEventListener("click", action);
  }
  const actions = {
    "accept": accept,
    "next": () => goToReview(1),
    "previous": () => goToReview(-1),
    "select": toggleExtending,
    "undo": undo,
    "redo": redo,
    "search-back": () => search(-1),
    "search-on": () => search(1),
    "back": () => jumpTo(pageStarts[shownPage - 1]),
    "forward": () => jumpTo(pageStarts[shownPage + 1]),
    "save": saveWork,
    "open": () => byId("file").click(),
    "download": download,
    "download-anyway": downloadText,
    "show-unpaired": () => select(strayCells()[0]),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
}

function connectWindows() {
  byId("show-help").addEventListener("click", () => byId("help").showModal());
  byId("close-notice").addEventListener("click", () => (byId("notice").hidden = true));
  for (const button of document.querySelectorAll("dialog button")) {
    button.addEventListener("click", () => button.closest("dialog").close());
  }
  // After a click on a button, Space should clear a mark and not press that button again.
  document.addEventListener("click", ({ target, detail }) => {
    const isFromPointer = detail > 0;
    if (isFromPointer && target.closest("button")) focusText();
  });
}

function connectLists() {
  byId("page").addEventListener("change", ({ target }) => {
    jumpTo(pageStarts[target.value]);
    focusText();
  });
  byId("headings").addEventListener("change", ({ target }) => {
    jumpTo(Number(target.value));
    target.selectedIndex = 0;
    focusText();
  });
  byId("file").addEventListener("change", async ({ target }) => {
    if (target.files.length) await openWork(target.files[0]);
    target.value = ""; // or choosing the same file again would be no change
  });
}

/** The first and last cells whose characters the browser's own selection covers, if any. */
function draggedSpan() {
  const selection = getSelection();
  if (selection.isCollapsed || !textArea.contains(selection.anchorNode)) return undefined;
  const dragged = selection.getRangeAt(0);
  const isCovered = (cell) => {
    const text = cellElements.get(cell).querySelector(".body").firstChild;
    if (!text || !dragged.intersectsNode(text)) return false;
    const startsAfter = dragged.startContainer === text && dragged.startOffset === text.length;
    const endsBefore = dragged.endContainer === text && dragged.endOffset === 0;
    return !startsAfter && !endsBefore;
  };
  const cells = [...cellElements.keys()].filter(isCovered);
  return cells.length ? [cells[0], cells.at(-1)] : undefined;
}

function connectPointer() {
  let pointerType = "mouse";
  textArea.addEventListener("pointerdown", (event) => (pointerType = event.pointerType));
  textArea.addEventListener("mousedown", (event) => {
    if (event.shiftKey) event.preventDefault(); // the browser would extend a selection of its own
  });
  textArea.addEventListener("click", ({ target, shiftKey }) => {
    const cell = cellOfNode(target);
    if (cell === undefined || (!shiftKey && draggedSpan())) return;
    focusText();
    setCursor(cell, anchorAfterMove(shiftKey));
    // A finger is wider than a gap, so it only ever chooses.
    if (pointerType === "mouse" && anchor === null && target.closest(".tail")) cycleMark();
  });
  document.addEventListener("selectionchange", () => {
    const span = draggedSpan();
    if (span) setCursor(span[1], span[0]);
  });
}

/** A wheel turns up and down, but columns scroll sideways. */
function connectWheel() {
  const onWheel = (event) => {
    if (!isVertical() || event.ctrlKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) return;
    event.preventDefault();
    const unit = [1, lineSize(), windowSize()][event.deltaMode];
    scrollOn(event.deltaY * unit);
  };
  textArea.addEventListener("wheel", onWheel, { passive: false });
}
