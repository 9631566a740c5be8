// Turns a thread into a chat completion, and its stream into a message.

import { call, lines } from "../api.js";

/** Fills `running.message` and `running.progress`, and calls `changed` after each piece. */
export async function streamReply(running, settings, thread, changed) {
  const { message, controller } = running;
  const body = {
    model: message.model,
    messages: messagesOf(settings.system, thread),
    ...settings.fields,
    stream: true,
  };
  const began = performance.now();
  const response = await call("v1/chat/completions", { body, signal: controller.signal });
  message.dropped = Number(response.headers.get("x-ingle-dropped-messages"));
  for await (const line of lines(response)) {
    if (line === "data: [DONE]") return;
    const counts = /^: keepalive (\d+)\/(\d+)$/.exec(line);
    if (counts) {
      running.progress = { done: Number(counts[1]), total: Number(counts[2]) };
    } else if (line.startsWith("data: ")) {
      const chunk = JSON.parse(line.slice("data: ".length));
      if (chunk.error) throw new Error(chunk.error.message);
      message.firstTokenSeconds ??= (performance.now() - began) / 1000;
      add(message, chunk);
    }
    changed();
  }
}

function add(message, { model, choices: [{ delta, finish_reason }], timings }) {
  message.model = model;
  message.content += delta.content ?? "";
  message.reasoning += delta.reasoning ?? "";
  for (const { index, id, function: part } of delta.tool_calls ?? []) {
    message.calls[index] ??= { id, name: part.name, arguments: "" };
    message.calls[index].arguments += part.arguments;
  }
  if (finish_reason) Object.assign(message, { finish: finish_reason, timings });
}

function messagesOf(system, thread) {
  const answered = new Set(thread.map((message) => message.callId));
  const messages = thread.map((message) => {
    const { role, content } = message;
    if (role === "tool") return { role, content, tool_call_id: message.callId };
    if (role === "user") return { role, content: partsOf(message) };
    const calls = message.calls.filter(({ id }) => answered.has(id));
    return {
      role,
      content,
      reasoning: message.reasoning || null,
      tool_calls: calls.map(({ id, ...rest }) => ({ id, type: "function", function: rest })),
    };
  });
  return system ? [{ role: "system", content: system }, ...messages] : messages;
}

function partsOf({ content, images }) {
  if (!images.length) return content;
  const parts = images.map(({ url }) => ({ type: "image_url", image_url: { url } }));
  return content ? [...parts, { type: "text", text: content }] : parts;
}
