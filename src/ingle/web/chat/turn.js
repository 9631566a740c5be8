// One message on the screen.

import { Attachments, thumbnail } from "../attachments.js";
import { button, field, form, iconButton, problem, progress } from "../controls.js";
import { copyButton } from "../copying.js";
import { h, kept, patch } from "../dom.js";
import { library } from "../feeds.js";
import { counted, duration, number, shortName } from "../format.js";
import { submitOnEnter } from "./composer.js";
import { Markdown } from "./markdown.js";

const SPEAKERS = { user: "You", assistant: "Reply", tool: "Tool result" };
const ENDINGS = {
  length: "The reply reached its token limit, or the end of the context.",
  stopped: "You stopped this reply.",
  interrupted: "This reply is unfinished. Its tab was closed, or is still writing it.",
};

export class Turn {
  #conversation;
  #message;
  #text = new Markdown();
  #thoughts = new Markdown();
  #summary = h("summary");
  #fold = kept(
    h("details.thoughts", { ontoggle: () => this.#draw() }, this.#summary, this.#thoughts.element),
  );
  #editor = null;

  constructor(conversation, { role }) {
    this.#conversation = conversation;
    this.element = kept(h(`article.turn.${role}`, { "aria-label": SPEAKERS[role], tabindex: -1 }));
  }

  show(message) {
    this.#message = message;
    this.#draw();
  }

  #draw() {
    const { role, name, content } = this.#message;
    if (role === "assistant") patch(this.element, this.#reply());
    else if (role === "user") patch(this.element, this.#editor ?? this.#question());
    else patch(this.element, card(`Result of ${name}`, content));
  }

  #question() {
    const { content, images } = this.#message;
    return [
      images.length > 0 && h("div.attachments", { "data-key": "images" }, images.map(thumbnail)),
      content && h("p.bubble", { dir: "auto" }, content),
      h(
        "footer",
        null,
        this.#versions(),
        copyButton("Copy message", () => content),
        this.#action("edit", "Edit", () => this.#edit()),
      ),
    ];
  }

  #edit() {
    const input = h(
      "textarea",
      { "aria-label": "Edit message", dir: "auto" },
      this.#message.content,
    );
    const attachments = new Attachments({ images: this.#message.images });
    const close = () => {
      this.#editor = null;
      this.#draw();
      this.element.querySelector("[data-key=edit]").focus();
    };
    const send = async () => {
      const [content, images] = [input.value, await attachments.images()];
      if (this.#conversation.running || !(content.trim() || images.length)) return;
      close();
      this.#conversation.send({ content, images }, this.#message);
    };
    submitOnEnter(input);
    input.addEventListener("keydown", ({ key }) => key === "Escape" && close());
    const actions = h(
      "footer",
      null,
      button("Cancel", close),
      h("button.primary", null, "Send again"),
    );
    this.#editor = kept(form("form.editor", send, attachments.element, input, actions));
    this.#draw();
    input.focus();
    input.setSelectionRange(input.textLength, input.textLength);
  }

  #reply() {
    const [conversation, message] = [this.#conversation, this.#message];
    const { content, reasoning, calls, finish, error, dropped } = message;
    const isRunning = conversation.running?.message === message;
    const isThinking = isRunning && !content && !calls.length;
    const again = () => conversation.running || conversation.regenerate(message);
    this.element.ariaBusy = isRunning;
    this.#summary.textContent = isThinking ? "Thinking…" : "Reasoning";
    // Text that nobody sees costs nothing.
    if (this.#fold.open) this.#thoughts.show(reasoning, !isThinking);
    this.#text.show(content, !isRunning);
    const body = [
      reasoning && this.#fold,
      this.#text.element,
      calls.map((call) => card(`Call of ${call.name}`, call.arguments)),
    ];
    if (isRunning) return [body, isThinking && !reasoning && waiting(conversation.running)];
    const isLast = conversation.record.leaf === message.id;
    return [
      body,
      isLast && finish === "tool_calls" && resultsForm(conversation, calls),
      error && problem(error, button("Try again", again)),
      ENDINGS[finish] && h("p.remark", null, ENDINGS[finish]),
      finish === "stop" && !content && h("p.remark", null, "The model gave no answer."),
      dropped > 0 &&
        h(
          "p.remark",
          null,
          `To fit the context, the model did not see ${counted(dropped, "early message")}.`,
        ),
      h(
        "footer",
        null,
        this.#versions(),
        content && copyButton("Copy reply", () => content),
        this.#action("again", "Regenerate", again),
        figures(message),
      ),
    ];
  }

  #versions() {
    const versions = this.#conversation.versionsOf(this.#message);
    const at = versions.indexOf(this.#message);
    const step = (name, label, other) =>
      this.#action(name, label, other && (() => this.#conversation.choose(other)));
    return (
      versions.length > 1 &&
      h(
        "span.versions",
        null,
        step("left", "Earlier version", versions[at - 1]),
        `${at + 1} / ${versions.length}`,
        step("right", "Later version", versions[at + 1]),
      )
    );
  }

  #action(name, label, act) {
    return iconButton(name, label, act, { disabled: !act || this.#conversation.running !== null });
  }
}

function waiting({ message, progress: prompt }) {
  if (prompt?.total) {
    const label = `Reading the prompt: ${number(prompt.done)} of ${counted(prompt.total, "token")}`;
    return progress(label, prompt.done, prompt.total);
  }
  const model = library.value?.models.find(({ name }) => name === message.model);
  return progress(
    model?.loaded === false ? `Loading ${shortName(model.name)}` : "Waiting for the model",
  );
}

/** The server's `timings` come with a reply's end, so one that was cut off has none. */
function figures({ model, firstTokenSeconds, timings }) {
  if (firstTokenSeconds === undefined) return null;
  const { cache_n: cached, prompt_n: computed, predicted_per_second: rate } = timings ?? {};
  const figure = (value, meaning) => h("li", null, h("b", null, value), ` ${meaning}`);
  return h(
    "ul.figures",
    { "aria-label": "Timings" },
    h("li", { title: model }, shortName(model)),
    figure(duration(firstTokenSeconds), "to first token"),
    rate > 0 && figure(number(rate), "tokens/s"),
    timings && figure(`${number(cached)} of ${number(cached + computed)}`, "prompt tokens cached"),
  );
}

function card(title, text) {
  return h(
    "figure.code",
    null,
    h(
      "figcaption",
      null,
      h("span", null, title),
      copyButton(`Copy ${title}`, () => text),
    ),
    h("pre", { tabindex: 0 }, h("code", null, text)),
  );
}

/** The page runs no tools, so the user plays their part. */
function resultsForm(conversation, calls) {
  function send({ elements }) {
    conversation.answerCalls(calls.map((_, index) => elements[index].value));
  }
  const fields = calls.map(({ name }) => field(`Result of ${name}`, h("textarea")));
  return form("form.results", send, fields, h("button.plain", null, "Send results"));
}
