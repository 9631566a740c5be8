// Conversations in IndexedDB. Summaries lie apart, so that listing them reads no images.

export const FORMAT = 1;

/** Another tab has written or deleted the conversation since this one read it. */
export class Conflict extends Error {}

/** Each message is the id of a conversation that another tab has written or deleted. */
export const otherTabs = new BroadcastChannel("ingle.conversations");

let opening;

export async function summaries() {
  const all = await transact("readonly", ({ summaries }) => summaries.getAll());
  return all.sort((a, b) => b.updated - a.updated);
}

export function read(id) {
  return transact("readonly", ({ conversations }) => conversations.get(id));
}

/** Succeeds only if the stored revision is the one before the record's. */
export async function write(record) {
  const { id, title, updated, revision } = record;
  await transact("readwrite", ({ summaries, conversations }, abort) => {
    summaries.get(id).onsuccess = ({ target }) => {
      if ((target.result?.revision ?? 0) !== revision - 1) return abort(new Conflict());
      try {
        conversations.put(record);
        summaries.put({ id, title, updated, revision });
      } catch (error) {
        abort(error);
      }
    };
  });
  otherTabs.postMessage(id);
}

export async function remove(id) {
  await transact("readwrite", ({ summaries, conversations }) => {
    summaries.delete(id);
    conversations.delete(id);
  });
  otherTabs.postMessage(id);
}

export function causeOf(error) {
  if (error.name === "QuotaExceededError") return "The browser's storage is full.";
  if (error.name === "VersionError") return "A newer Ingle has stored conversations here.";
  return "The browser's storage is not available.";
}

/** Resolves once all is committed, to the result of the request that `work` returns. */
async function transact(mode, work) {
  try {
    const names = ["summaries", "conversations"];
    const transaction = (await (opening ??= open())).transaction(names, mode);
    const stores = Object.fromEntries(names.map((name) => [name, transaction.objectStore(name)]));
    return await new Promise((resolve, reject) => {
      const request = work(stores, (reason) => {
        reject(reason);
        transaction.abort();
      });
      transaction.oncomplete = () => resolve(request?.result);
      transaction.onabort = () => reject(transaction.error ?? new Error());
    });
  } catch (error) {
    // The browser may have closed the connection.
    if (!(error instanceof Conflict)) opening = null;
    throw error;
  }
}

function open() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("ingle", FORMAT);
    request.onupgradeneeded = () => {
      request.result.createObjectStore("summaries", { keyPath: "id" });
      request.result.createObjectStore("conversations", { keyPath: "id" });
    };
    request.onerror = () => reject(request.error);
    request.onsuccess = () => {
      // A newer page could otherwise never upgrade the format.
      request.result.onversionchange = () => request.result.close();
      resolve(request.result);
    };
  });
}
