// What the page says. Everything is there in English and in Chinese, and the style sheet shows one.

function bilingual(english, chinese) {
  return element("span", "", element("span", "en", english), element("span", "zh", chinese));
}

/** A passing remark, which goes when the cursor next moves. */
function say(english, chinese) {
  byId("detail").replaceChildren(element("strong", "", bilingual(english, chinese)));
}

/** A notice stays until it is closed. */
function notify(english, chinese, lines = []) {
  const list = element("ul", "");
  for (const line of lines) list.append(element("li", "", line));
  byId("notice-text").replaceChildren(bilingual(english, chinese), list);
  byId("notice").hidden = false;
}

// For each kind of doubt in doubts.py.
const DOUBT_WORDS = {
  "break": ["a break", "断句"],
  "mark": ["or", "或为"],
  "quotation opens": ["a quotation opens", "引文开始"],
  "quotation closes": ["a quotation closes", "引文结束"],
  "title opens": ["a title opens", "书名开始"],
  "title closes": ["a title closes", "书名结束"],
  "separator": ["· in a title", "间隔号"],
  "paragraph": ["a paragraph ends", "分段"],
};

function chanceWords({ kind, percent, rival = "" }) {
  const [english, chinese] = DOUBT_WORDS[kind];
  return bilingual(`${english} ${rival} ${percent}%`, `${chinese} ${rival} ${percent}%`);
}

/** What there is to say about a cell: its stray signs, its doubts, and its signs' editions. */
function remarksOn(cell) {
  const remarks = openStrays(cell).map(({ sign }) => {
    return bilingual(`${sign} has no partner`, `${sign} 未配对`);
  });
  remarks.push(...openDoubts(cell).map(chanceWords));

  const signs = SIDES.flatMap((side) => originalSigns(cell, side));
  const authors = new Set([book.sources[cell], ...signs.map(({ author }) => author)]);
  for (const author of authors) {
    const edition = book.editions[author - FIRST_EDITION];
    if (edition) remarks.push(bilingual(`from ${edition}`, `据 ${edition}`));
  }
  const percent = book.percents[cell];
  if (!remarks.length && percent >= 0) remarks.push(chanceWords({ kind: "break", percent }));
  return remarks;
}

function progressWords() {
  const total = doubtfulCells.length;
  const left = unsettled.size;
  const unpaired = strayCells().length;
  const changed = changedCount();
  const words = [];
  if (left) words.push(bilingual(`${left} of ${total} doubts left`, `存疑尚余 ${left}／${total}`));
  if (unpaired) words.push(bilingual(`${unpaired} unpaired`, `未配对 ${unpaired}`));
  if (!left && !unpaired) words.push(bilingual("✓ Nothing left to check", "✓ 疑处已全部校完"));
  return [...words, bilingual(`${changed} changed`, `已改 ${changed}`)];
}

function showProgress() {
  byId("status").replaceChildren(...progressWords());
  byId("progress").value = doubtfulCells.length ? 1 - unsettled.size / doubtfulCells.length : 1;
  byId("unsaved").hidden = unsaved.size === 0;
  byId("save").classList.toggle("pending", hasUnfiledWork());
}
