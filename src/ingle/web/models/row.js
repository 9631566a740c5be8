// One model: what it is, whether it fits, and what can be done with it.

import { json } from "../api.js";
import { ask, button, iconButton, problem, progress, sentence } from "../controls.js";
import { h } from "../dom.js";
import { library } from "../feeds.js";
import { bytes, duration, shortName } from "../format.js";
import { announce, notify, withdraw } from "../notices.js";
import { prefer } from "./picker.js";

const FITS = { yes: "Fits", maybe: "May fit", no: "Too large" };
const USES = { chat: ["Chat", "#/chat"], image: ["Draw", "#/images"] };

/** By model, what is being done to it. */
const pending = new Map();

/** Resolves to whether the server did it. */
async function act(name, doing, path, options) {
  if (pending.has(name)) return false;
  withdraw(`model ${name}`);
  pending.set(name, doing);
  library.refresh();
  try {
    await json(path, { admin: true, ...options });
    announce("Done");
    return true;
  } catch (error) {
    notify(`model ${name}`, error.message);
    return false;
  } finally {
    pending.delete(name);
    library.refresh();
  }
}

export function pull(name, force = false) {
  return act(name, "Starting to download", "download", { body: { model: name, force } });
}

export function row(model) {
  const { name, about, size, fit, loaded, error } = model;
  const facts = [
    size && bytes(size),
    model.quantisation,
    ...model.capabilities.filter((one) => one !== "completion"),
  ];
  return h(
    "li.model",
    { "data-key": name, "aria-label": name },
    h(
      "div.about",
      null,
      h(
        "h3",
        null,
        h("span", null, name),
        model.default && h("span.tag", null, "Default"),
        loaded ? h("span.tag.lit", null, "Loaded") : fit && h(`span.tag.${fit}`, null, FITS[fit]),
      ),
      model.problem && h("p", null, model.problem),
      h(
        "p",
        null,
        about && sentence(about),
        h("span.facts", null, facts.filter(Boolean).join(" · ")),
      ),
    ),
    h("div.actions", null, actionsOf(model)),
    pending.has(name) ? progress(pending.get(name)) : arrival(model),
    error && problem(error),
  );
}

function actionsOf(model) {
  const { name, downloaded, downloading, loaded } = model;
  const body = { model: name };
  const named = (label, onclick, kind) =>
    button(label, onclick, {
      kind,
      "aria-label": `${label} ${name}`,
      "aria-disabled": String(pending.has(name)),
    });
  if (downloading) return named("Cancel", () => remove(model));
  const removal = model.deletable && iconButton("trash", `Delete ${name}`, () => remove(model));
  if (!downloaded) {
    return [
      named(model.error ? "Try again" : model.received ? "Resume" : "Download", () => pull(name)),
      model.refused && named("Download anyway", () => pull(name, true)),
      removal,
    ];
  }
  if (model.problem && !loaded) return removal;
  const uses = Object.entries(USES).filter(([capability]) =>
    model.capabilities.includes(capability),
  );
  return [
    uses.map(([capability, [label, href]]) =>
      h(
        "a.button.plain",
        { href, onclick: () => prefer(capability, name), "aria-label": `${label} with ${name}` },
        label,
      ),
    ),
    loaded
      ? named("Unload", () => act(name, "Unloading", "v1/unload", { body }))
      : named("Load", () => act(name, "Loading", "v1/load", { body })),
    removal,
  ];
}

function arrival({ downloaded, downloading, received, size, speed }) {
  if (!downloading && (downloaded || !received)) return null;
  if (!received) return progress("Asking the hub");
  const parts = [
    `${bytes(received)} of ${bytes(size)}`,
    speed > 0 && `${bytes(speed)}/s`,
    speed > 0 && `${duration(Math.ceil((size - received) / speed))} left`,
  ];
  return progress(parts.filter(Boolean).join(" · "), received, size);
}

async function remove({ name, downloaded }) {
  const what = downloaded ? "Its files" : "The download ends, and the parts that have arrived";
  const warning = h("p", null, `${what} will be removed from the server's disk.`);
  if (!(await ask(`Delete ${shortName(name)}?`, "Delete", warning))) return;
  await act(name, "Deleting", `models/${encodeURIComponent(name)}`, { method: "DELETE" });
}
