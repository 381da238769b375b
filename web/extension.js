// Puts the picker on Pick Crop, and keeps its choices in the node's `choices` widget.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { Picker } from "./picker.js";

const pickers = new WeakMap();

function addPicker(node) {
  const widget = node.widgets.find(({ name }) => name === "choices");
  // The classic renderer reads the first of these, and the Vue renderer the second.
  widget.hidden = widget.options.hidden = true;

  const host = {
    pictureUrl: (filename) => api.apiURL(`/view?${new URLSearchParams({ filename, type: "temp" })}`),
    readChoices() {
      try {
        return { ...JSON.parse(widget.value) };
      } catch {
        return {};
      }
    },
    writeChoices(choices) {
      widget.value = Object.keys(choices).length ? JSON.stringify(choices) : "";
      // Marks the workflow as changed, and makes a step for Undo.
      app.canvas.emitBeforeChange();
      app.canvas.emitAfterChange();
    },
  };
  const picker = new Picker(host);
  pickers.set(node, picker);
  node.addDOMWidget("picker", "cropper_picker", picker.root, { serialize: false, getMinHeight: () => 320 }).serialize = false;
  node.setSize([360, 480]);

  const { onExecuted } = node;
  node.onExecuted = function (output) {
    onExecuted?.call(this, output);
    if (!output?.cropper_pick) return;
    const choices = Object.entries(host.readChoices());
    const isCurrent = ([key]) => output.cropper_pick.some((view, at) => key === view.key || key === `${at + 1}`);
    if (!choices.every(isCurrent)) host.writeChoices(Object.fromEntries(choices.filter(isCurrent)));
    picker.show(output.cropper_pick);
  };
}

app.registerExtension({
  name: "Cropper.PickCrop",
  init() {
    const href = new URL("picker.css", import.meta.url);
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
  },
  nodeCreated(node) {
    if (node.comfyClass === "CropperPickCrop") addPicker(node);
  },
  // A tab switch or an Undo makes the nodes anew, and then only this is called.
  onNodeOutputsUpdated(outputs) {
    for (const [locator, output] of Object.entries(outputs)) {
      const [id, subgraph] = locator.split(":").reverse();
      const graph = subgraph ? app.rootGraph.subgraphs.get(subgraph) : app.rootGraph;
      if (output?.cropper_pick) pickers.get(graph?.getNodeById(id))?.show(output.cropper_pick);
    }
  },
});
