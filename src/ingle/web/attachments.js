// Images that the user picks, pastes or drops, held as data URLs.

import { iconButton } from "./controls.js";
import { h, kept, patch } from "./dom.js";
import { bytes } from "./format.js";
import { notify, withdraw } from "./notices.js";

const TYPES = ["image/png", "image/jpeg", "image/webp", "image/gif", "image/bmp"];
const LARGEST = 25 * 2 ** 20;

export function thumbnail({ name, url }) {
  return h("img.thumbnail", { src: url, alt: name });
}

export class Attachments {
  element = kept(h("ul.attachments", { "aria-label": "Attached images" }));
  #images = [];
  #reading = Promise.resolve();
  #single;

  /** With `single`, a new image replaces the one before. */
  constructor({ images = [], single = false } = {}) {
    this.#single = single;
    this.#set(images);
  }

  /** Waits for files that are still being read. */
  async images() {
    await this.#reading;
    return this.#images;
  }

  clear() {
    this.#set([]);
  }

  pick() {
    const input = h("input", { type: "file", accept: TYPES.join(), multiple: !this.#single });
    input.onchange = () => this.add(input.files);
    input.click();
  }

  /** Takes what is pasted or dropped anywhere while `zone` is shown. */
  acceptIn(zone) {
    const listen = (kind, act) =>
      document.addEventListener(kind, (event) => {
        const data = event.dataTransfer ?? event.clipboardData;
        if (zone.isConnected && data?.types.includes("Files")) act(event, data);
      });
    listen("paste", (event, data) => {
      // Office programs put a picture of copied text beside the text.
      if (data.types.includes("text/html") && data.getData("text/plain")) return;
      event.preventDefault();
      this.add(data.files);
    });
    listen("dragover", (event) => {
      event.preventDefault();
      zone.classList.add("dropping");
    });
    listen("dragleave", () => zone.classList.remove("dropping"));
    listen("drop", (event, data) => {
      event.preventDefault();
      zone.classList.remove("dropping");
      this.add(data.files);
    });
  }

  add(files) {
    withdraw("attachment");
    for (const file of files) {
      this.#reading = this.#reading
        .then(() => read(file))
        .then((image) => this.#set([...(this.#single ? [] : this.#images), image]))
        .catch((error) => notify("attachment", `${file.name} was not attached. ${error.message}`));
    }
  }

  #set(images) {
    this.#images = images;
    const remove = (image) => this.#set(images.filter((other) => other !== image));
    const item = (image) =>
      h(
        "li",
        null,
        thumbnail(image),
        iconButton("close", `Remove ${image.name}`, () => remove(image)),
      );
    patch(this.element, images.map(item));
  }
}

async function read(file) {
  if (!TYPES.includes(file.type))
    throw new Error("Models read PNG, JPEG, WebP, GIF and BMP images.");
  if (file.size > LARGEST) throw new Error(`It is larger than ${bytes(LARGEST)}.`);
  try {
    (await createImageBitmap(file)).close();
  } catch {
    throw new Error("It is damaged, or not an image.");
  }
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.onload = resolve;
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
  return { name: file.name, url: reader.result };
}
