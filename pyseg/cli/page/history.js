// Making changes, undoing and redoing them. Each tab has its own history, which survives a reload.
//
// A step is a list of { cell, field, before, after }.

const HISTORY_KEY = `${OWN_PREFIX}history`;
const STORED_STEPS = 500;
const steps = readStored(HISTORY_KEY, "sessionStorage") ?? { undo: [], redo: [] };

/** Brings the page up to date with new decisions, from this tab or from anywhere else. */
function showDecisions(news) {
  if (!news.length) return;
  const hadStrays = [...strays.keys()];
  reviewAround(news);
  if (news.some(({ field }) => field === "ends")) {
    redrawPage();
  } else {
    const touched = new Set([...news.map(({ cell }) => cell), ...hadStrays, ...strays.keys()]);
    for (const cell of touched) {
      if (cellElements.has(cell)) paintCell(cell);
    }
  }
  showCursor();
  showProgress();
}

function showHistory() {
  byId("undo").disabled = steps.undo.length === 0;
  byId("redo").disabled = steps.redo.length === 0;
}

function saveHistory() {
  const latest = { undo: steps.undo.slice(-STORED_STEPS), redo: steps.redo.slice(-STORED_STEPS) };
  writeStored(HISTORY_KEY, latest, "sessionStorage");
  showHistory();
}

/** Makes the changes, each of which is { cell, field, value }, as one step. */
function commit(changes) {
  const step = changes
    .map(({ cell, field, value }) => {
      return { cell, field, before: decidedValue(cell, field), after: value };
    })
    .filter(({ before, after }) => before !== after);
  if (!step.length) return;
  steps.undo.push(step);
  steps.redo = [];
  saveHistory();
  showDecisions(decide(changes));
}

/** Takes back the last step of one list, and puts the step that would restore it on the other. */
function revert(from, to) {
  const step = from.pop();
  if (!step) return;
  // What another tab has decided since is not this tab's to take back.
  const own = step.filter(({ cell, field, after }) => decidedValue(cell, field) === after);
  const reversed = own.map((change) => ({ ...change, before: change.after, after: change.before }));
  if (reversed.length) to.push(reversed);
  saveHistory();
  showDecisions(decide(reversed.map(({ cell, field, after }) => ({ cell, field, value: after }))));
  select(step[0].cell);
  if (!own.length) say("That has been changed elsewhere since.", "此处其后已在别处改动。");
}

const undo = () => revert(steps.undo, steps.redo);
const redo = () => revert(steps.redo, steps.undo);
