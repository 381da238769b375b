// The picker's elements and gestures. It knows nothing of ComfyUI, and puts no text in as markup.

import { choiceList } from "./choice_list.js";
import { element } from "./elements.js";
import { cutSides, describeSides, fitted, isBox, moved, onStage, resized, sameBox } from "./geometry.js";

const CORNERS = [[-1, -1], [1, -1], [-1, 1], [1, 1]];
const SIDES = [[0, -1], [0, 1], [-1, 0], [1, 0]];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DOUBTFUL = 0.5;

const doubtOf = (view) => view.crops[0]?.doubt ?? 0;

// A result from an older version's history has no stage.
const completed = (view, at) => ({ stage: [0, 0, ...view.size], place: at + 1, ...view });

// A larger copy has a key of its own, and takes the original's choice until it has one there.
const keyInUse = (view, choices) => view.keys.find((key) => isBox(choices[key]));

function describeOutput(box, view) {
  const cut = cutSides(box, view);
  const output = view.output_size ?? cut;
  const scale = Math.max(output[0] / cut[0], output[1] / cut[1]);
  if (scale === 1) return describeSides(output);
  const change = scale > 1 ? `enlarged ${scale.toFixed(2)}×` : "reduced";
  return `${describeSides(output)}, ${change} from ${describeSides(cut)}`;
}

export class Picker {
  constructor(choices, pictureUrl) {
    this.choices = choices;
    this.pictureUrl = pictureUrl;
    this.views = [];
    this.index = 0;
    // One past the last round is the result.
    this.round = Infinity;
    this.listing = false;
    this.worstFirst = false;

    this.picture = element("img", "", { draggable: false, alt: "" });
    this.outlines = element("div", "cropper-outlines");
    this.chosen = element("div", "cropper-chosen", { tabIndex: 0, title: "Drag, or use the arrow keys" });
    this.frame = element("div", "cropper-frame", {}, this.picture, this.chosen, this.outlines);
    this.stage = element("div", "cropper-stage", {}, this.frame);
    this.list = element("div", "cropper-list");
    this.listToggle = element("button", "cropper-others", { onclick: () => this.toggleList() });
    this.chips = element("div", "cropper-row cropper-chips");
    this.status = element("span", "cropper-text cropper-status");
    this.place = element("span", "cropper-place");
    this.tally = element("span", "cropper-text cropper-tally");
    this.remarks = element("div", "cropper-remarks");
    this.orderToggle = element("button", "cropper-order", { title: "The most doubtful crops first", onclick: () => this.toggleOrder() }, "Worst first");
    this.stepper = element(
      "span",
      "cropper-row",
      {},
      element("button", "cropper-previous", { title: "Previous image", onclick: () => this.step(-1) }, "‹"),
      this.place,
      element("button", "cropper-next", { title: "Next image", onclick: () => this.step(1) }, "›"),
      this.tally,
      this.orderToggle,
    );
    this.reset = element("button", "cropper-reset", { onclick: () => this.remove([keyInUse(this.view, this.choices.all)]) }, "Reset");
    this.slider = element("input", "", { type: "range", min: 0, oninput: () => this.scrub(this.slider.valueAsNumber) });
    this.roundName = element("span", "cropper-round");
    this.rounds = element("label", "cropper-row cropper-rounds", {}, this.roundName, this.slider);
    this.root = element(
      "div",
      "cropper-picker",
      {},
      this.stage,
      this.list,
      this.chips,
      this.rounds,
      element("div", "cropper-row", {}, this.status, this.reset),
      this.remarks,
      this.stepper,
      this.listToggle,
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
    const { all } = this.choices;
    const key = keyInUse(this.view, all);
    return key && all[key];
  }

  get box() {
    const { choice, view } = this;
    return choice ? this.asCut(choice) : view.start;
  }

  // Choices for other images, ratios or subjects than those of the latest run.
  get others() {
    const { all } = this.choices;
    const shown = new Set(this.views.map((view) => keyInUse(view, all)));
    return Object.entries(all).filter(([key]) => !shown.has(key));
  }

  // The node cuts a crop of its own as it is, and fits any other box.
  asCut(box) {
    return this.view.crops.some((crop) => sameBox(crop.box, box)) ? box : fitted(box, this.view);
  }

  show(views) {
    this.views = views.map(completed);
    this.sort();
    this.index = Math.max(Math.min(this.index, views.length - 1), 0);
    this.listing = false;
    this.render();
  }

  // By the node's own crop, so that a choice doesn't move its picture.
  sort() {
    const worse = (first, second) => (this.worstFirst ? doubtOf(second) - doubtOf(first) : 0);
    this.views.sort((first, second) => worse(first, second) || first.place - second.place);
  }

  toggleOrder() {
    this.worstFirst = !this.worstFirst;
    this.sort();
    this.index = 0;
    this.scrub(Infinity);
  }

  toggleList() {
    this.listing = !this.listing;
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
    this.choices.set(this.view.key, this.asCut(box));
    this.render();
  }

  remove(keys) {
    this.choices.remove(keys);
    this.render();
  }

  drag(down) {
    if (down.button !== 0) return;
    const { view } = this;
    const start = this.box;
    const scale = view.stage[2] / this.frame.getBoundingClientRect().width;
    const boxAt = (event) => {
      const shift = [(event.clientX - down.clientX) * scale, (event.clientY - down.clientY) * scale];
      return down.target.handle ? resized(start, down.target.handle, shift, view) : moved(start, shift, view);
    };
    this.chosen.setPointerCapture(down.pointerId);
    this.chosen.onpointermove = (event) => this.renderBox(this.asCut(boxAt(event)), true);
    this.chosen.onpointerup = (event) => {
      // A run that ends during the drag can bring another picture.
      if (this.view.key !== view.key) return;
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
    this.choose(moved(this.box, ARROWS[event.key].map((sign) => sign * (event.shiftKey ? 10 : 1)), this.view));
  }

  position(target, box) {
    const [left, top, width, height] = onStage(box, this.view).map((share) => `${100 * share}%`);
    Object.assign(target.style, { left, top, width, height });
    return target;
  }

  render() {
    this.renderList();
    const view = this.listing ? undefined : this.view;
    this.stage.hidden = this.listing;
    this.frame.hidden = this.chips.hidden = this.reset.hidden = !view;
    this.remarks.hidden = !view || !this.views.some((each) => each.crops.some((crop) => crop.notes?.length));
    this.stepper.hidden = !view || this.views.length < 2;
    this.rounds.hidden = !(view?.rounds.length > 1);
    if (view) this.renderView(view);
    else if (this.listing) this.status.textContent = "Each applies again when you run with its image and ratio.";
    else this.status.textContent = "Run the workflow to see the crops.";
  }

  renderList() {
    const { others } = this;
    this.listing &&= others.length > 0;
    this.list.hidden = !this.listing;
    this.list.replaceChildren(...choiceList(this.listing ? others : [], this.pictureUrl, (keys) => this.remove(keys)));
    const count = `${others.length} ${this.view ? "other" : "saved"} ${others.length > 1 ? "choices" : "choice"}`;
    this.listToggle.hidden = !others.length;
    this.listToggle.textContent = this.listing ? "Back" : count;
  }

  renderView(view) {
    const { box, choice } = this;
    const url = this.pictureUrl(view.key);
    if (this.picture.getAttribute("src") !== url) this.picture.src = url;
    this.frame.style.setProperty("--shape", view.stage[2] / view.stage[3]);
    this.position(this.picture, [0, 0, ...view.size]);
    this.renderBox(box, choice);
    this.chosen.replaceChildren(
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
    this.renderPlace(view);
    this.renderRemarks(view.crops.find((crop) => sameBox(crop.box, box)));
    this.reset.disabled = !choice;
  }

  renderPlace({ place }) {
    const doubtful = this.views.filter((view) => doubtOf(view) >= DOUBTFUL).length;
    const parts = [place !== this.index + 1 && `image ${place}`, doubtful && `${doubtful} doubtful`];
    this.place.textContent = `${this.index + 1} / ${this.views.length}`;
    this.tally.textContent = parts.filter(Boolean).join(", ");
    this.orderToggle.setAttribute("aria-pressed", this.worstFirst);
  }

  // A box that was dragged is no crop of the node's, and has none.
  renderRemarks({ doubt = 0, notes = [] } = {}) {
    const doubtful = doubt >= DOUBTFUL;
    this.remarks.classList.toggle("cropper-doubtful", doubtful);
    this.remarks.textContent = [...(doubtful ? [`Doubt ${doubt.toFixed(2)}.`] : []), ...notes].join(" ");
  }

  renderBox(box, byHand) {
    this.position(this.chosen, box);
    this.status.textContent = `${describeOutput(box, this.view)}, ${byHand ? "your choice" : "automatic"}`;
  }

  renderCandidates(candidates, chosen) {
    const { subject } = this.view;
    this.chips.replaceChildren();
    this.outlines.replaceChildren(...(subject ? [this.position(element("div", "cropper-subject"), subject)] : []));
    candidates.forEach(({ box, score, cues }, at) => {
      const isChosen = sameBox(this.asCut(box), chosen);
      const onclick = () => this.choose(box);
      const tag = element("button", "", { onclick }, at + 1);
      // Crops often share an edge, so their tags are staggered both ways.
      tag.style.left = tag.style.top = `${22 * (at % 5) + 8}px`;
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
