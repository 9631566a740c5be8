// The conversations that this tab has open, and their way into the store.

import { notify, withdraw } from "../notices.js";
import { Conversation, newId } from "./conversation.js";
import { exportRecords } from "./export.js";
import * as store from "./store.js";

/** Sends `change`, and `moved` with `from` and `to` when a conversation becomes a copy. */
export const shelf = new EventTarget();

const open = new Set();
/** Those with changes that the store does not have, each with its latest write. */
const unsaved = new Map();
const discarded = new WeakSet();
let writing = Promise.resolve();

export function adopt(record) {
  const conversation = new Conversation(record);
  conversation.addEventListener("save", () => save(conversation));
  return conversation;
}

/** Null if there is none. */
export async function conversationOf(id) {
  const record = held(id) ? null : await store.read(id);
  if (record && !held(id)) open.add(adopt(record));
  return held(id) ?? null;
}

/** Newest first, with those that could not be stored. */
export async function listing() {
  const stored = await store.summaries().catch((error) => {
    if (!unsaved.size)
      notify("store", `${store.causeOf(error)} Conversations last only as long as this tab.`);
    return [];
  });
  const own = unsavedRecords();
  const all = [...own, ...stored.filter(({ id }) => !unsaved.has(held(id)))];
  return all.sort((a, b) => b.updated - a.updated);
}

export async function everyRecord() {
  const ids = (await listing()).map(({ id }) => id);
  const records = await Promise.all(ids.map((id) => held(id)?.record ?? store.read(id)));
  return records.filter(Boolean);
}

export async function discard(id) {
  const conversation = held(id);
  if (conversation) {
    discarded.add(conversation);
    conversation.stop();
    await writing;
  }
  try {
    if (conversation?.record.revision !== 0) await store.remove(id);
  } catch (error) {
    discarded.delete(conversation);
    throw error;
  }
  open.delete(conversation);
  unsaved.delete(conversation);
  // There may be room for them now.
  for (const waiting of unsaved.keys()) save(waiting);
  settled();
}

function held(id) {
  return [...open].find(({ record }) => record.id === id);
}

function unsavedRecords() {
  return [...unsaved.keys()].map(({ record }) => record);
}

function save(conversation) {
  if (discarded.has(conversation)) return;
  const isLatest = () => unsaved.get(conversation) === mine;
  const mine = writing.then(async () => {
    if (!isLatest()) return;
    try {
      await write(conversation);
      if (isLatest()) unsaved.delete(conversation);
    } catch (error) {
      const advice = "Recent messages are only in this tab. Export them before you close it.";
      const Export = () => exportRecords(unsavedRecords());
      notify("store", `${store.causeOf(error)} ${advice}`, { Export });
    }
    settled();
  });
  writing = mine;
  open.add(conversation);
  unsaved.set(conversation, mine);
}

function settled() {
  if (!unsaved.size) withdraw("store");
  shelf.dispatchEvent(new Event("change"));
}

async function write(conversation) {
  const { record } = conversation;
  try {
    await store.write({ ...record, revision: record.revision + 1 });
    record.revision += 1;
  } catch (error) {
    if (!(error instanceof store.Conflict)) throw error;
    const from = record.id;
    Object.assign(record, { id: newId(), revision: 0, title: `${record.title} (copy)` });
    shelf.dispatchEvent(Object.assign(new Event("moved"), { from, to: record.id }));
    notify(
      "conflict",
      "Another tab changed this conversation meanwhile, so this tab goes on in a copy.",
    );
    await write(conversation);
  }
}

store.otherTabs.addEventListener("message", async ({ data: id }) => {
  const conversation = held(id);
  const record = conversation && (await store.read(id));
  if (conversation?.record.id === id && !conversation.running && !unsaved.has(conversation)) {
    if (record) {
      conversation.record = record;
      conversation.dispatchEvent(new Event("change"));
    } else {
      // It stays on the screen, and is stored again if the user goes on with it.
      conversation.record.revision = 0;
    }
  }
  shelf.dispatchEvent(new Event("change"));
});

addEventListener("beforeunload", (event) => {
  if (unsaved.size || [...open].some(({ running }) => running)) event.preventDefault();
});
