// Puts the picker on Pick Crop, and keeps its choices in the node's `choices` widget.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { Choices } from "./choices.js";
import { Picker } from "./picker.js";
import { followRuns, frontResults } from "./runs.js";
import { addElement } from "./widgets.js";

const pickers = new WeakMap();

function pictureUrl(key) {
  return api.apiURL(`/view?${new URLSearchParams({ filename: `cropper_${key}.jpg`, type: "temp" })}`);
}

function addPicker(node) {
  const widget = node.widgets.find(({ name }) => name === "choices");
  // The classic renderer reads the first of these, and the Vue renderer the second.
  widget.hidden = widget.options.hidden = true;

  const choices = new Choices({
    read: () => widget.value,
    write(text) {
      widget.value = text;
      // Marks the workflow as changed, and makes a step for Undo.
      app.canvas.emitBeforeChange();
      app.canvas.emitAfterChange();
    },
  });
  const picker = new Picker(choices, pictureUrl);
  pickers.set(node, picker);
  addElement(node, "picker", "cropper_picker", picker.root, { getMinHeight: () => 320 });
  node.setSize([360, 620]);

  // A saved or pasted node gets its choices only after it is made.
  const { onConfigure } = node;
  node.onConfigure = function (...saved) {
    onConfigure?.apply(this, saved);
    picker.render();
  };
}

function show(node, views) {
  pickers.get(node)?.show(views);
}

app.registerExtension({
  name: "Cropper.PickCrop",
  init() {
    const href = new URL("picker.css", import.meta.url);
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
    followRuns(show);
  },
  nodeCreated(node) {
    if (node.comfyClass === "CropperPickCrop") addPicker(node);
  },
  // A tab switch or an Undo makes the nodes anew, and then this is called.
  onNodeOutputsUpdated(outputs) {
    for (const [node, views] of frontResults(outputs)) show(node, views);
  },
});
