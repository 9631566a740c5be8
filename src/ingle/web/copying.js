// A button that copies, and shows for a moment that it did.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { announce, notify } from "./notices.js";

export function copyButton(label, text) {
  async function copy({ currentTarget }) {
    try {
      await write(text());
    } catch {
      notify("copy", "The browser did not allow copying. Select the text and copy it yourself.");
      return;
    }
    announce("Copied");
    currentTarget.dataset.copied = "";
    setTimeout(() => delete currentTarget.dataset.copied, 1500);
  }
  const named = { "aria-label": label, title: label, "data-key": "copy" };
  return button([icon("copy"), icon("check")], copy, { kind: "quiet.copy", ...named });
}

async function write(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Over plain HTTP from another machine there is only the old way.
  const [focused, holder] = [document.activeElement, h("textarea.unseen", null, text)];
  document.body.append(holder);
  holder.select();
  const copied = document.execCommand("copy");
  holder.remove();
  focused.focus();
  if (!copied) throw new Error();
}
