// Files: the corrected text, and the work, which can be taken to another page or browser.

const WORK_FORMAT = "pyseg work 1";
const FILED_KEY = `${OWN_PREFIX}filed`;
let filedUntil = readStored(FILED_KEY) ?? 0; // the time of the last decision that is in a file

const hasUnfiledWork = () => latestTime > filedUntil;

function offerFile(name, content) {
  const link = element("a", "");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
}

function downloadText() {
  showDecisions(catchUp());
  offerFile(book.name.replace(/(\.[^.]*)?$/, ".proofread$1"), correctedText());
}

/** Asks first, if any sign lacks its partner. */
function download() {
  const count = strayCells().length;
  if (!count) {
    downloadText();
    return;
  }
  const english = `Places where a quotation mark or bracket has no partner: ${count}.`;
  byId("unpaired-text").replaceChildren(bilingual(english, `有 ${count} 处引号或书名号未配对。`));
  byId("unpaired").showModal();
}

function saveWork() {
  showDecisions(catchUp());
  const work = {
    format: WORK_FORMAT,
    name: book.name,
    id: book.id,
    place: readingPlace(),
    decisions: [...decisions.values()],
  };
  offerFile(`${book.name}.work.json`, JSON.stringify(work));
  filedUntil = latestTime;
  writeStored(FILED_KEY, filedUntil);
  showProgress();
}

/** The work in a file's text, or undefined if it has none. */
function parseWork(text) {
  try {
    const work = JSON.parse(text);
    return work.format === WORK_FORMAT && work.decisions.every(isDecision) ? work : undefined;
  } catch {
    return undefined;
  }
}

/** A decision that has no place in this text, in the words that were around it. */
function describeLost({ field, value, context }) {
  const cut = field === "head" ? HALF - 1 : HALF;
  const signs = SIDES.includes(field) ? value || "∅" : "¶";
  return `${context.slice(0, cut)}[${signs}]${context.slice(cut)}`.trim();
}

function reportTakenUp(count, lost) {
  const lines = lost.filter(({ field }) => field !== "waived").map(describeLost);
  let english = `Earlier decisions taken up: ${count}.`;
  let chinese = `已接续先前的校改 ${count} 处。`;
  if (lines.length) {
    english += ` With no place in this text: ${lines.length}.`;
    chinese += `另有 ${lines.length} 处在本文中找不到位置：`;
  }
  notify(english, chinese, lines);
}

/** Adds a file's work to what is here. Where both have decided, the later decision stands. */
async function openWork(file) {
  const work = parseWork(await file.text());
  if (!work) {
    notify(`${file.name} is not a file from Save work.`, `${file.name} 不是“保存进度”生成的文件。`);
    return;
  }
  showDecisions(catchUp());
  const { found, lost, place } = fitted(work);
  const news = keep(found);
  showDecisions(news);
  reportTakenUp(news.length, lost);
  if (place) jumpTo(place.cell);
}
