// Chooses among the models that can do one thing, and remembers the choice.

import { h, patch } from "../dom.js";
import { modelsThat } from "../feeds.js";
import { shortName } from "../format.js";
import { forBrowser } from "../preferences.js";

export function prefer(capability, name) {
  forBrowser.set(`model.${capability}`, name);
}

export class ModelPicker {
  element = h("select.picker", { "aria-label": "Model" });
  #capability;

  constructor(capability, chosen) {
    this.#capability = capability;
    this.element.onchange = () => {
      prefer(capability, this.element.value);
      chosen(this.element.value);
    };
  }

  /** Returns the model that is then chosen, or null. One that is gone is never swapped unasked. */
  show(current) {
    const models = modelsThat(this.#capability);
    const preferred = forBrowser.get(`model.${this.#capability}`);
    const fallback =
      models.find(({ name }) => name === preferred) ??
      models.find((model) => model.default) ??
      models.find((model) => model.loaded) ??
      models[0];
    const chosen = current ?? fallback?.name ?? null;
    const names = [...new Set([...models.map(({ name }) => name), chosen])].filter(Boolean);
    const isClear = (name) =>
      names.filter((other) => shortName(other) === shortName(name)).length === 1;
    const option = (name) => h("option", { value: name }, isClear(name) ? shortName(name) : name);
    patch(this.element, names.map(option));
    this.element.hidden = !names.length;
    if (this.element.value !== chosen) this.element.value = chosen;
    return chosen;
  }
}
