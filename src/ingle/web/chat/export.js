// Conversations as files: JSON has everything, and Markdown the branch that is shown.

import { saveAs } from "../controls.js";
import { threadOf } from "./conversation.js";
import { FORMAT } from "./store.js";

export function exportRecords(records) {
  const content = { format: "ingle-conversations", version: FORMAT, conversations: records };
  const name = records.length === 1 ? stemOf(records[0]) : "ingle-conversations";
  saveAs(
    `${name}.json`,
    new Blob([JSON.stringify(content, null, 2)], { type: "application/json" }),
  );
}

export function exportMarkdown(record) {
  const { system } = record.settings;
  const blocks = [
    `# ${record.title}`,
    system && `## System\n\n${system}`,
    ...threadOf(record).flatMap(blocksOf),
  ];
  const text = `${blocks.filter(Boolean).join("\n\n")}\n`;
  saveAs(`${stemOf(record)}.md`, new Blob([text], { type: "text/markdown" }));
}

function blocksOf({ role, model, name, content, reasoning, images = [], calls = [] }) {
  return [
    `## ${{ user: "You", assistant: model, tool: `Result of ${name}` }[role]}`,
    reasoning?.trim() && reasoning.trim().replace(/^/gm, "> "),
    ...images.map(({ url }) => `![image](${url})`),
    content,
    ...calls.map((call) => `Call of ${call.name}:\n\n${call.arguments.replace(/^/gm, "    ")}`),
  ];
}

function stemOf({ title }) {
  return (
    title
      .match(/[\p{L}\p{N}]+/gu)
      ?.slice(0, 8)
      .join("-")
      .toLowerCase() ?? "conversation"
  );
}
