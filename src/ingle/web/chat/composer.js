// Where the user writes. Its text survives a reload.

import { Attachments } from "../attachments.js";
import { form, iconButton } from "../controls.js";
import { h, kept, patch } from "../dom.js";
import { forTab } from "../preferences.js";

const touch = matchMedia("(pointer: coarse)");

/** A phone's keyboard has no Shift+Enter, so there Enter starts a line. */
export function submitOnEnter(input) {
  input.addEventListener("keydown", (event) => {
    // Safari ends a composition just before the Enter that confirms it, which has the code 229.
    const isComposing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || isComposing || touch.matches) return;
    event.preventDefault();
    input.form.requestSubmit();
  });
}

export class Composer {
  attachments = new Attachments();
  #input = kept(
    h("textarea", {
      "aria-label": "Message",
      placeholder: "Write a message",
      rows: 1,
      dir: "auto",
    }),
  );
  #conversation;
  #isReady = false;

  /** `sent` is called once a message is on its way. */
  constructor(sent) {
    this.element = kept(form("form.composer", () => this.#send(sent)));
    this.#input.value = forTab.get("draft") ?? "";
    this.#input.oninput = () => forTab.set("draft", this.#input.value);
    this.#input.addEventListener(
      "keydown",
      ({ key }) => key === "Escape" && this.#conversation.stop(),
    );
    submitOnEnter(this.#input);
  }

  show(conversation, isReady) {
    [this.#conversation, this.#isReady] = [conversation, isReady];
    const stop = () => {
      conversation.stop();
      this.focus();
    };
    patch(
      this.element,
      this.attachments.element,
      iconButton("image", "Attach images", () => this.attachments.pick()),
      this.#input,
      conversation.running
        ? iconButton("stop", "Stop", stop, { kind: "primary" })
        : iconButton("up", "Send", null, { kind: "primary", type: "submit", disabled: !isReady }),
    );
  }

  /** Not on a phone, whose keyboard would cover the reply. */
  focus() {
    if (!touch.matches) this.#input.focus();
  }

  async #send(sent) {
    const images = await this.attachments.images();
    const content = this.#input.value;
    if (!this.#isReady || this.#conversation.running || !(content.trim() || images.length)) return;
    this.#conversation.send({ content, images });
    this.#input.value = "";
    forTab.set("draft", null);
    this.attachments.clear();
    this.focus();
    sent();
  }
}
