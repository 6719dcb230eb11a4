// Starting up, and keeping in step with the browser and its other tabs.

const SETTINGS_KEY = "pyseg/settings"; // shared by all books
const settings = {
  vertical: false,
  chinese: navigator.language.startsWith("zh"),
  ...readStored(SETTINGS_KEY),
};

function showSettings() {
  document.documentElement.classList.toggle("vertical", settings.vertical);
  document.documentElement.lang = settings.chinese ? "zh-Hans" : "en";
}

function toggleSetting(name) {
  const place = readingPlace();
  settings[name] = !settings[name];
  writeStored(SETTINGS_KEY, settings);
  showSettings();
  if (place) scrollToStart(place.cell);
}

function connectBrowser() {
  window.addEventListener("storage", ({ key }) => {
    const decision = key?.startsWith(OWN_PREFIX) && readDecision(key);
    if (decision && remember(decision)) showDecisions([decision]);
  });
  // A page hears of no changes while it is in the back-forward cache, or asleep behind others.
  window.addEventListener("pageshow", () => showDecisions(catchUp()));
  document.addEventListener("visibilitychange", () => showDecisions(catchUp()));
  window.addEventListener("beforeunload", (event) => {
    if (unsaved.size && hasUnfiledWork()) event.preventDefault();
  });
  window.addEventListener("beforeprint", drawForPrinting);
  window.addEventListener("afterprint", () => byId("print").replaceChildren());

  const PAUSE = 200; // milliseconds
  let timer;
  textArea.addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(() => savePlace(readingPlace()), PAUSE);
  });
}

/** Loads the work on this text, and any on its earlier states. Returns the cell to start at. */
function loadWork() {
  writeStored(`${OWN_PREFIX}about`, { name: book.name, samples: sampleContexts() });
  catchUp();
  const listed = takeUpEditList();
  const { count, lost, place } = takeUpNamesakes();
  if (listed || count || lost.length) reportTakenUp(listed + count, lost);

  const listedPlace = { cell: readStored(`pyseg:${book.digest}`)?.current, context: "" };
  return [readStored(`${OWN_PREFIX}place`), place, listedPlace].find(isPlace)?.cell ?? 0;
}

function start() {
  document.title = book.name;
  byId("name").textContent = book.name;
  textArea.lang = book.isTraditional ? "zh-Hant" : "zh-Hans";
  byId("print").lang = textArea.lang;
  showSettings();
  listPages();
  listHeadings();

  const cell = loadWork();
  reviewAll();
  showProgress();
  showHistory();
  jumpTo(cell);
  focusText();
  if (!decisions.size) {
    // Some browsers keep a storage for each file, so a page that has been moved starts empty.
    const english = "No edits yet. To go on with earlier ones, use Open work.";
    const chinese = "尚无校改。要接续先前的校改，请“载入进度”。";
    byId("detail").replaceChildren(bilingual(english, chinese));
  }

  byId("direction").addEventListener("click", () => toggleSetting("vertical"));
  byId("language").addEventListener("click", () => toggleSetting("chinese"));
  connectButtons();
  connectWindows();
  connectBrowser();
  if (cellCount) {
    connectKeys();
    connectSearchBox();
    connectLists();
    connectPointer();
    connectWheel();
  } else {
    byId("review").hidden = true;
    byId("signs").hidden = true;
    say("This file has no text to proofread.", "此文件没有可校对的正文。");
  }
}

start();
