// The dialog for a conversation's system prompt, sampling and tools.

import { ask, checkbox, field } from "../controls.js";
import { h } from "../dom.js";

/** `fields` go into the request as they are. */
export const NO_SETTINGS = { system: "", fields: {} };

const NUMBERS = {
  temperature: ["Temperature", { min: 0, step: "any" }],
  top_p: ["Top p", { min: 0, max: 1, step: "any" }],
  top_k: ["Top k", { min: 0 }],
  min_p: ["Min p", { min: 0, max: 1, step: "any" }],
  repetition_penalty: ["Repetition penalty", { min: 0, step: "any" }],
  seed: ["Seed", { min: 0, max: Number.MAX_SAFE_INTEGER }],
  max_tokens: ["Max tokens", { min: 1 }],
  thinking_budget: ["Reasoning budget", { min: 0 }],
};
const EXAMPLE = '[{"type": "function", "function": {"name": "get_time"}}]';

/** Resolves to the new settings, or to null. */
export async function editSettings({ system, fields }) {
  const tools = h("textarea.mono", { placeholder: EXAMPLE, spellcheck: "false" });
  tools.value = fields.tools ? JSON.stringify(fields.tools, null, 2) : "";
  tools.oninput = () => tools.setCustomValidity(faultOf(tools.value));
  const numbers = Object.entries(NUMBERS).map(([name, [label, range]]) =>
    field(
      label,
      h("input", { name, type: "number", value: fields[name], placeholder: "Default", ...range }),
    ),
  );
  const answer = await ask(
    "Chat settings",
    "Save",
    field(
      "System prompt",
      h("textarea", { name: "system", dir: "auto", placeholder: "Default" }, system),
    ),
    h("div.pairs", null, numbers),
    checkbox("Leave out the oldest turns when the context is full", {
      name: "trim",
      checked: "truncation" in fields,
    }),
    field("Tools, as JSON", tools, "The page shows each call, and you type its result."),
  );
  if (!answer) return null;
  const { elements } = answer;
  const given = Object.keys(NUMBERS).filter((name) => elements[name].value !== "");
  return {
    system: elements.system.value.trim(),
    fields: {
      ...Object.fromEntries(given.map((name) => [name, elements[name].valueAsNumber])),
      ...(elements.trim.checked && { truncation: "auto" }),
      ...(tools.value.trim() && { tools: JSON.parse(tools.value) }),
    },
  };
}

function faultOf(text) {
  try {
    return !text.trim() || Array.isArray(JSON.parse(text))
      ? ""
      : `Give a list, such as ${EXAMPLE}.`;
  } catch (error) {
    return `This is not JSON: ${error.message}`;
  }
}
