// The list of conversations in the sidebar.

import { ask, button, iconButton } from "../controls.js";
import { h, patch } from "../dom.js";
import { notify } from "../notices.js";
import { exportRecords } from "./export.js";
import { discard, everyRecord, listing, shelf } from "./shelf.js";
import { causeOf } from "./store.js";

export const history = h("nav.history", { "aria-label": "Conversations" });

let asked = 0;

async function draw() {
  const turn = ++asked;
  const entries = await listing();
  if (turn !== asked) return;
  const exportAll = async () => exportRecords(await everyRecord());
  patch(
    history,
    entries.length > 0 && [
      h(
        "header",
        null,
        h("h2", null, "Conversations"),
        button("Export all", exportAll, { kind: "quiet" }),
      ),
      h("ul", null, entries.map(item)),
    ],
  );
}

function item({ id, title }) {
  const href = `#/chat/${id}`;
  async function remove() {
    const warning = h("p", null, `“${title}” will be gone from this browser.`);
    if (!(await ask("Delete this conversation?", "Delete", warning))) return;
    try {
      await discard(id);
      if (location.hash === href) location.hash = "#/chat";
    } catch (error) {
      notify("delete", `The conversation was not deleted. ${causeOf(error)}`);
    }
  }
  return h(
    "li",
    { "data-key": id },
    h("a", { href, title, dir: "auto", "aria-current": location.hash === href && "page" }, title),
    iconButton("trash", `Delete ${title}`, remove),
  );
}

shelf.addEventListener("change", draw);
addEventListener("hashchange", draw);
draw();
