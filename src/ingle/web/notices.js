// Messages that belong to no one place: they stay until they are dismissed or no longer true.

import { button, iconButton, sentence } from "./controls.js";
import { h, patch } from "./dom.js";

export const notices = h("div.notices", { role: "alert" });
export const announcements = h("div.unseen", { role: "status" });

const shown = new Map();

/** A later notice with the same key replaces it. `actions` maps labels to functions. */
export function notify(key, text, actions = {}) {
  shown.set(key, { text, actions });
  draw();
}

export function withdraw(key) {
  if (shown.delete(key)) draw();
}

/** For screen readers only. */
export function announce(text) {
  announcements.replaceChildren(text);
}

function draw() {
  const notice = ([key, { text, actions }]) =>
    h(
      "div.notice",
      { "data-key": key },
      sentence(text),
      Object.entries(actions).map(([label, act]) => button(label, act)),
      iconButton("close", "Dismiss", () => withdraw(key)),
    );
  patch(notices, [...shown].map(notice));
}
