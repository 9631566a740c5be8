// What a view shows in place of its content until the server has listed its models.

import { allowAsking } from "../api.js";
import { button, sentence } from "../controls.js";
import { h } from "../dom.js";
import { library } from "../feeds.js";

export function unlisted() {
  if (!library.error) return null;
  function retry() {
    allowAsking();
    library.refresh();
  }
  return h(
    "div.greeting",
    { "data-key": "unlisted" },
    h("h2", null, "The models cannot be listed"),
    h("p", null, sentence(library.error)),
    button("Try again", retry),
  );
}
