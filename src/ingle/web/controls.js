// The small parts that every view is made of.

import { h } from "./dom.js";
import { icon } from "./icons.js";

export function button(label, onclick, { kind = "plain", ...attributes } = {}) {
  return h(`button.${kind}`, { type: "button", onclick, ...attributes }, label);
}

export function iconButton(name, label, onclick, attributes) {
  const named = { "aria-label": label, title: label, "data-key": name };
  return button(icon(name), onclick, { kind: "quiet", ...named, ...attributes });
}

export function field(label, control, hint) {
  return h(
    "div.field",
    null,
    h("label", null, h("span", null, label), control),
    hint && h("small", null, hint),
  );
}

export function checkbox(label, attributes) {
  return h("label.check", null, h("input", { type: "checkbox", ...attributes }), label);
}

export function form(spec, submit, ...children) {
  function onsubmit(event) {
    event.preventDefault();
    submit(event.currentTarget);
  }
  return h(spec, { onsubmit }, children);
}

/** A view's top bar. On a phone it opens the sidebar. */
export function bar(...children) {
  const menu = iconButton("menu", "Menu", null, { kind: "quiet.menu", popovertarget: "sidebar" });
  return h("header.bar", null, menu, children);
}

/** The server's messages put commands in backticks. */
export function sentence(text) {
  return h(
    "span",
    null,
    text.split("`").map((part, index) => (index % 2 ? h("code", null, part) : part)),
  );
}

export function problem(text, ...actions) {
  return h("div.problem", { role: "alert", "data-key": "problem" }, sentence(text), actions);
}

/** Without a total, the bar shows only that something goes on. */
export function progress(label, done, total) {
  const amounts = total ? { value: done, max: total } : {};
  return h(
    "label.progress",
    { "data-key": "progress" },
    h("span", null, label),
    h("progress", amounts),
  );
}

/** Resolves to the dialog's form if it is confirmed, and otherwise to null. */
export function ask(title, confirm, ...content) {
  const dialog = h("dialog", { "aria-label": title });
  const cancel = button("Cancel", () => dialog.close());
  const actions = h("footer", null, cancel, h("button.primary", null, confirm));
  const body = form("form", () => dialog.close("yes"), h("h2", null, title), content, actions);
  dialog.append(body);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue ? body : null);
    };
  });
}

export function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
