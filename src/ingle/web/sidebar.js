// The mark, the views, the conversations and the theme. On a phone it is a drawer.

import { history } from "./chat/history.js";
import { button, iconButton } from "./controls.js";
import { h, patch } from "./dom.js";
import { icon } from "./icons.js";
import { forgetKeys, keyChanges, keyOf } from "./keys.js";
import { forBrowser } from "./preferences.js";

const THEMES = ["system", "light", "dark"];
const LINKS = [
  ["chat", "New chat", "plus"],
  ["images", "Images", "image"],
  ["models", "Models", "models"],
  ["status", "Status", "status"],
];

const views = h("nav.views", { "aria-label": "Views" });
const footer = h("footer");
const brand = h("div.brand", null, h("img", { src: "web/mark.svg", alt: "" }), "Ingle");

export const sidebar = h(
  "aside.sidebar",
  {
    id: "sidebar",
    popover: true,
    onclick: ({ target }) => target.closest("a") && sidebar.togglePopover(false),
  },
  brand,
  views,
  history,
  footer,
);

export function markCurrent(place) {
  const link = ([name, label, picture]) =>
    h("a", { href: `#/${name}`, "aria-current": place === name && "page" }, icon(picture), label);
  patch(views, LINKS.map(link));
}

function drawFooter() {
  const theme = forBrowser.get("theme") ?? "system";
  document.documentElement.dataset.theme = theme;
  function nextTheme() {
    forBrowser.set("theme", THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]);
    drawFooter();
  }
  patch(
    footer,
    button([icon("theme"), `Theme: ${theme}`], nextTheme, { kind: "quiet" }),
    (keyOf("key") || keyOf("admin")) && iconButton("key", "Forget keys", forgetKeys),
  );
}

drawFooter();
keyChanges.addEventListener("change", drawFooter);
addEventListener("storage", drawFooter);
