// The picker's elements and gestures. It knows nothing of ComfyUI, and puts no text in as markup.

import { moved, resized, sameBox } from "./geometry.js";

const CORNERS = [[-1, -1], [1, -1], [-1, 1], [1, 1]];
const SIDES = [[0, -1], [0, 1], [-1, 0], [1, 0]];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function element(tag, className, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), { className, ...properties });
  made.append(...children);
  return made;
}

export class Picker {
  // `host` has pictureUrl(filename), readChoices() and writeChoices(choices).
  constructor(host) {
    this.host = host;
    this.views = [];
    this.index = 0;
    // One past the last round is the result.
    this.round = Infinity;

    this.picture = element("img", "", { draggable: false, alt: "" });
    this.outlines = element("div", "cropper-outlines");
    this.chosen = element("div", "cropper-chosen", { tabIndex: 0, title: "Drag, or use the arrow keys" });
    this.frame = element("div", "cropper-frame", {}, this.picture, this.chosen, this.outlines);
    this.chips = element("div", "cropper-row cropper-chips");
    this.status = element("span", "cropper-status");
    this.place = element("span", "cropper-place");
    this.stepper = element(
      "span",
      "cropper-row",
      {},
      element("button", "cropper-previous", { title: "Previous image", onclick: () => this.step(-1) }, "‹"),
      this.place,
      element("button", "cropper-next", { title: "Next image", onclick: () => this.step(1) }, "›"),
    );
    this.reset = element("button", "cropper-reset", { onclick: () => this.choose(null) }, "Reset");
    this.slider = element("input", "", { type: "range", min: 0, oninput: () => this.scrub(this.slider.valueAsNumber) });
    this.roundName = element("span", "cropper-round");
    this.rounds = element("label", "cropper-row cropper-rounds", {}, this.roundName, this.slider);
    this.root = element(
      "div",
      "cropper-picker",
      {},
      element("div", "cropper-stage", {}, this.frame),
      this.chips,
      this.rounds,
      element("div", "cropper-row", {}, this.stepper, this.status, this.reset),
    );

    // Otherwise the Vue renderer drags the whole node.
    this.root.addEventListener("pointerdown", (event) => event.button === 0 && event.stopPropagation());
    this.chosen.addEventListener("pointerdown", (event) => this.drag(event));
    this.chosen.addEventListener("keydown", (event) => this.nudge(event));
    this.render();
  }

  get view() {
    return this.views[this.index];
  }

  get choice() {
    const box = this.host.readChoices()[this.view.key];
    return Array.isArray(box) && box.length === 4 && box.every(Number.isFinite) ? box : null;
  }

  get box() {
    return this.choice ?? this.view.start;
  }

  show(views) {
    this.views = views;
    this.index = Math.min(this.index, views.length - 1);
    this.render();
  }

  step(by) {
    this.index = (this.index + by + this.views.length) % this.views.length;
    this.scrub(Infinity);
  }

  scrub(round) {
    this.round = round;
    this.render();
  }

  choose(box) {
    const { [this.view?.key]: _, ...others } = this.host.readChoices();
    this.host.writeChoices(box ? { ...others, [this.view.key]: box } : this.view ? others : {});
    this.render();
  }

  drag(down) {
    if (down.button !== 0) return;
    const { size, ratio } = this.view;
    const start = this.box;
    const scale = size[0] / this.frame.getBoundingClientRect().width;
    const boxAt = (event) => {
      const shift = [(event.clientX - down.clientX) * scale, (event.clientY - down.clientY) * scale];
      return down.target.handle ? resized(start, down.target.handle, shift, size, ratio) : moved(start, shift, size);
    };
    this.chosen.setPointerCapture(down.pointerId);
    this.chosen.onpointermove = (event) => this.position(this.chosen, boxAt(event));
    this.chosen.onpointerup = (event) => {
      if (event.clientX !== down.clientX || event.clientY !== down.clientY) this.choose(boxAt(event));
    };
    this.chosen.onlostpointercapture = () => {
      this.chosen.onpointermove = this.chosen.onpointerup = null;
      this.render();
    };
  }

  nudge(event) {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    this.choose(moved(this.box, ARROWS[event.key].map((sign) => sign * (event.shiftKey ? 10 : 1)), this.view.size));
  }

  position(target, box) {
    const [left, top, width, height] = box.map((value, at) => `${(100 * value) / this.view.size[at % 2]}%`);
    Object.assign(target.style, { left, top, width, height });
    return target;
  }

  render() {
    const { view } = this;
    this.frame.hidden = this.chips.hidden = !view;
    this.stepper.hidden = this.views.length < 2;
    this.rounds.hidden = !(view?.rounds.length > 1);
    if (!view) {
      this.status.textContent = "Run the workflow to see the crops.";
      return;
    }
    const { box, choice } = this;
    const url = this.host.pictureUrl(view.filename);
    if (this.picture.getAttribute("src") !== url) this.picture.src = url;
    this.frame.style.setProperty("--shape", view.size[0] / view.size[1]);
    this.position(this.chosen, box).replaceChildren(
      ...[...CORNERS, ...(view.ratio ? [] : SIDES)].map((handle) => {
        const grip = element("div", "cropper-handle", { handle });
        grip.dataset.handle = handle;
        Object.assign(grip.style, { left: `${50 + 50 * handle[0]}%`, top: `${50 + 50 * handle[1]}%` });
        return grip;
      }),
    );
    this.renderCandidates(view.rounds[this.round] ?? view.crops, box);
    this.slider.max = view.rounds.length;
    this.slider.value = Math.min(this.round, view.rounds.length);
    this.roundName.textContent = view.rounds[this.round] ? `Round ${this.round}` : "Result";
    this.place.textContent = `${this.index + 1} / ${this.views.length}`;
    this.status.textContent = `${box[2]}×${box[3]}, ${choice ? "your choice" : "automatic"}`;
    this.reset.disabled = !choice;
  }

  renderCandidates(candidates, chosen) {
    const { subject } = this.view;
    this.chips.replaceChildren();
    this.outlines.replaceChildren(...(subject ? [this.position(element("div", "cropper-subject"), subject)] : []));
    candidates.forEach(({ box, score, cues }, at) => {
      const isChosen = sameBox(box, chosen);
      const onclick = () => this.choose(box);
      const tag = element("button", "", { onclick }, at + 1);
      // Crops often share a corner, so their tags are staggered.
      tag.style.left = `${22 * (at % 5) + 12}px`;
      const outline = element("div", "cropper-candidate", { hidden: isChosen }, tag);
      const chip = element("button", "cropper-chip", { onclick, title: cues ?? "" }, `#${at + 1} ${score.toFixed(2)}`);
      chip.setAttribute("aria-pressed", isChosen);
      chip.onpointerenter = chip.onpointerleave = (event) =>
        outline.classList.toggle("cropper-lit", event.type === "pointerenter");
      this.chips.append(chip);
      this.outlines.append(this.position(outline, box));
    });
  }
}
