"use strict";
// A cell is a Han character, with the signs before it (head) and after it (tail). Only those can be edited.

const MARKS = ["", ..."，。？！、：；"];
const MARK_KEYS = [" ", ",", ".", "?", "!", "\\", ":", ";"];
const ANY_MARK = /[，。？！、：；,.?!:;]/;
const [DOUBT_FROM, DOUBT_TO] = [20, 80]; // percent
const HAD_A_MARK = -2; // in place of a percentage
const PAGE = 3000; // cells

const $ = (id) => document.getElementById(id);
const book = JSON.parse($("book").textContent);
const [OPEN, OPEN_INNER, CLOSE_INNER, CLOSE] = book.traditional ? "「『』」" : "“‘’”";

// The text is cells[0].before + head + body + tail + cells[1].before + ... + ending.
const cells = [];
let ending;
{
  const characters = Array.from(book.text); // offsets count code points
  let place = 0;
  const take = (count) => characters.slice(place, (place += count)).join("");
  const giveTail = (text) => {
    if (!cells.length) return text;
    const [signs] = text.match(/^[，。？！、：；,.?!:;”’」』》]*/);
    cells.at(-1).tail += signs;
    return text.slice(signs.length);
  };
  book.sizes.forEach((size, i) => {
    const rest = giveTail(take(book.between[i]));
    let cut = rest.length;
    while (cut && "“‘「『《".includes(rest[cut - 1])) cut--;
    const [, body, tail] = take(size).match(/^(.*?)(》*)$/s);
    cells.push({ before: rest.slice(0, cut), head: rest.slice(cut), body, tail });
  });
  ending = giveTail(take(characters.length - place));
}
const firsts = new Set(book.firsts);
const pages = [0]; // each starts with a paragraph, unless that is very long
for (let i = 0; i < cells.length; i++) {
  if (i - pages.at(-1) >= (firsts.has(i) ? PAGE : 2 * PAGE)) pages.push(i);
}

// What survives a reload. An edit is [cell, head, tail], and later ones win.
const STORE = `pyseg:${book.id}`;
let state = { edits: [], current: 0, vertical: false };
let edited = new Map();
let shown = -1;
let elements = [];

function load() {
  try {
    state = JSON.parse(localStorage.getItem(STORE)) ?? state;
  } catch {
    $("unsaved").hidden = false;
  }
  replay();
}

function save() {
  try {
    localStorage.setItem(STORE, JSON.stringify(state));
  } catch {
    $("unsaved").hidden = false;
  }
}

function replay() {
  edited = new Map(state.edits.map(([i, head, tail]) => [i, { head, tail }]));
}

const signs = (i) => edited.get(i) ?? cells[i];
const isDoubtful = (i) => book.percents[i] >= DOUBT_FROM && book.percents[i] <= DOUBT_TO;

function span(className, text) {
  return Object.assign(document.createElement("span"), { className, textContent: text });
}

function visible(text) {
  return book.xml ? text.replace(/<c\s+n="(.)"\s*\/>/g, "$1").replace(/<[^>]*>|[ \t\r\n]+/g, "") : text;
}

// What lies between cells. Page marks and other markup are shown small.
function between(text) {
  const parts = visible(text).replace(/\r\n?/g, "\n").split(/(<[a-z]+:[^<>]*>|¶|^[#@].*)/m);
  return parts.map((part, n) => (n % 2 || (book.xml && /\p{sc=Han}/u.test(part)) ? span("aside", part) : part));
}

function paint(i) {
  const element = elements[i - pages[shown]];
  if (!element) return;
  const { head, tail } = signs(i);
  const body = visible(cells[i].body);
  const character = book.xml ? body.replace(/&#x?\w+;/g, (s) => String.fromCodePoint("0" + s.slice(2, -1))) : body;
  element.replaceChildren(span("head", head), character || "〓", span("gap", tail));
  element.className = "cell";
  element.classList.toggle("note", book.notes[i] === 1);
  element.classList.toggle("doubt", isDoubtful(i) && !edited.has(i));
  element.classList.toggle("edited", edited.has(i));
  element.classList.toggle("current", i === state.current);
}

function show(page) {
  const [first, stop] = [pages[page], pages[page + 1] ?? cells.length];
  const content = document.createDocumentFragment();
  [shown, elements] = [page, []];
  for (let i = first; i < stop; i++) {
    if (i > 0 || !book.xml) content.append(...between(cells[i].before));
    if (book.xml && firsts.has(i) && i > first) content.append("\n");
    elements.push(content.appendChild(span("cell", "")));
    elements.at(-1).dataset.cell = i;
    paint(i);
  }
  if (stop === cells.length && !book.xml) content.append(...between(ending));
  $("text").replaceChildren(content);
  $("page").textContent = `${page + 1} / ${pages.length}`;
  $("back").disabled = page === 0;
  $("forward").disabled = page === pages.length - 1;
}

const doubts = cells.map((_, i) => i).filter(isDoubtful);

function select(i) {
  const old = state.current;
  state.current = i = Math.max(0, Math.min(i, cells.length - 1));
  const page = pages.findLastIndex((first) => first <= i);
  if (page !== shown) show(page);
  paint(old);
  paint(i);
  $("text").classList.toggle("vertical", state.vertical);
  elements[i - pages[page]]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  const chance = book.percents[i] >= 0 ? ` · break 断句 ${book.percents[i]}%` : "";
  $("status").textContent = `${doubts.length} doubtful 存疑 · ${edited.size} edited 已改${chance}`;
  $("undo").disabled = !state.edits.length;
  save();
}

function edit(change) {
  if (!cells.length) return;
  const { head, tail } = { ...signs(state.current), ...change(signs(state.current)) };
  state.edits.push([state.current, head, tail]);
  edited.set(state.current, { head, tail });
  select(state.current);
}

function undo() {
  if (!state.edits.length) return;
  const [i] = state.edits.pop();
  replay();
  select(i);
}

const markOf = (tail) => tail.match(ANY_MARK)?.[0] ?? "";
const following = (options, now) => options[(options.indexOf(now) + 1) % options.length];

function setMark(mark) {
  if (book.percents[state.current] === HAD_A_MARK && !markOf(cells[state.current].tail)) {
    $("status").textContent = "The edition's own mark stands beyond a note or markup 此处原有标点";
    return;
  }
  edit(({ tail }) => ({ tail: markOf(tail) ? tail.replace(ANY_MARK, mark) : tail.replace(/^》*/, `$&${mark}`) }));
}

function cycleOpeningQuote() {
  edit(({ head }) => {
    const [, quotes, title] = head.match(/^(.*?)(《*)$/);
    return { head: following(["", OPEN, OPEN_INNER, OPEN + OPEN_INNER], quotes) + title };
  });
}

function cycleClosingQuote() {
  edit(({ tail }) => {
    const [, title, rest] = tail.match(/^(》*)(.*)$/);
    const mark = markOf(rest);
    const after = ["", CLOSE, CLOSE_INNER, CLOSE_INNER + CLOSE].map((quotes) => mark + quotes);
    return { tail: title + following([...new Set([...after, CLOSE + mark, CLOSE_INNER + mark])], rest) };
  });
}

const toggleOpeningTitle = () => edit(({ head }) => ({ head: head.endsWith("《") ? head.slice(0, -1) : head + "《" }));
const toggleClosingTitle = () => edit(({ tail }) => ({ tail: tail.startsWith("》") ? tail.slice(1) : "》" + tail }));
const nextDoubt = () => select(doubts.find((i) => i > state.current) ?? doubts[0] ?? state.current);
const previousDoubt = () => select(doubts.findLast((i) => i < state.current) ?? doubts.at(-1) ?? state.current);

function download() {
  let text = cells.map(({ before, body }, i) => before + signs(i).head + body + signs(i).tail).join("") + ending;
  // A browser writes nothing but UTF-8, so XML must not go on declaring anything else.
  if (book.xml) text = text.replace(/^(\ufeff?<\?xml[^>]*encoding\s*=\s*["'])(?!utf-8)[^"']*/i, "$1UTF-8");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = book.name.replace(/(\.[^.]*)?$/, ".proofread$1");
  link.click();
}

const keys = new Map([
  ["n", nextDoubt], ["p", previousDoubt], ["u", undo], ["delete", () => setMark("")], ["backspace", () => setMark("")],
  ["arrowright", () => select(state.current + 1)], ["arrowdown", () => select(state.current + 1)],
  ["arrowleft", () => select(state.current - 1)], ["arrowup", () => select(state.current - 1)],
]);
const tools = [
  ...MARKS.map((mark, n) => [mark || "∅", MARK_KEYS[n], () => setMark(mark)]),
  [OPEN, "[", cycleOpeningQuote], [CLOSE, "]", cycleClosingQuote],
  ["《", "<", toggleOpeningTitle], ["》", ">", toggleClosingTitle],
];
for (const [sign, key, action] of tools) {
  keys.set(key, action).set(sign, action);
  const button = $("signs").appendChild(document.createElement("button"));
  button.append(`${sign} `, Object.assign(document.createElement("kbd"), { textContent: key.trim() || "Space" }));
  button.onclick = action;
}
$("next").onclick = nextDoubt;
$("previous").onclick = previousDoubt;
$("undo").onclick = undo;
$("download").onclick = download;
$("back").onclick = () => select(pages[shown - 1]);
$("forward").onclick = () => select(pages[shown + 1]);
$("direction").onclick = () => {
  state.vertical = !state.vertical;
  select(state.current);
};
$("text").onclick = ({ target }) => {
  const cell = target.closest(".cell");
  if (!cell) return;
  select(Number(cell.dataset.cell));
  if (target.className === "gap") setMark(following(MARKS, markOf(signs(state.current).tail)));
};
// After a click on a button, Space should clear a mark and not press that button again.
document.addEventListener("click", ({ detail }) => detail && $("text").focus({ preventScroll: true }));
document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.altKey || (key === " " && event.target.tagName === "BUTTON")) return;
  const action = event.ctrlKey || event.metaKey ? key === "z" && undo : keys.get(key);
  if (!action) return;
  event.preventDefault();
  action();
});
// Another tab of the same page has saved. Take its edits, so that the next save here does not lose them.
window.addEventListener("storage", ({ key }) => {
  if (key !== STORE) return;
  const { current, vertical } = state;
  load();
  Object.assign(state, { current, vertical });
  show(shown);
});
window.addEventListener("beforeunload", (event) => $("unsaved").hidden || !edited.size || event.preventDefault());

document.title = $("name").textContent = book.name;
$("text").lang = book.traditional ? "zh-Hant" : "zh-Hans";
load();
select(state.current);
