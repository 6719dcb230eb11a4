// The browser's storage, which may be full or switched off. Values are kept as JSON.

/** A key is "pyseg/ID NAME", where ID is that of a book. */
const keyPrefix = (id) => `pyseg/${id} `;
const OWN_PREFIX = keyPrefix(book.id);

/** Even naming localStorage throws where it is forbidden, so `area` is its name. */
function readStored(key, area = "localStorage") {
  try {
    return JSON.parse(window[area].getItem(key));
  } catch {
    return null;
  }
}

/** Returns whether it was kept. */
function writeStored(key, value, area = "localStorage") {
  try {
    window[area].setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

function storedKeys() {
  try {
    return Object.keys(localStorage);
  } catch {
    return [];
  }
}
