// Shows the text that our nodes report in a widget that grows with it. ComfyUI's own is two lines high.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { element } from "./elements.js";
import { addElement } from "./widgets.js";

// ComfyUI finds its widget by name, so it sends later text to the one that takes its place.
function replaceWithNotes(node, original) {
  const { name, value } = original;
  const text = element("div", "cropper-notes");
  let height = 0;
  node.removeWidget(original);
  const widget = addElement(node, name, "cropper_notes", element("div", "", {}, text), {
    getValue: () => text.textContent,
    setValue: (notes) => (text.textContent = notes),
    getMinHeight: () => height + 2 * widget.margin,
  });
  widget.value = value;
  new ResizeObserver(() => {
    // Off the screen it has no height.
    height = text.offsetHeight || height;
    node.setDirtyCanvas(true, true);
  }).observe(text);
}

function replaceAll() {
  for (const node of app.canvas.graph.nodes) {
    const original = node.widgets?.find(({ type }) => type === "progressText");
    if (original && node.comfyClass?.startsWith("Cropper")) replaceWithNotes(node, original);
  }
}

app.registerExtension({
  name: "Cropper.Notes",
  // The microtask runs once ComfyUI's listener has made its widget.
  setup: () => api.addEventListener("progress_text", () => queueMicrotask(replaceAll)),
});
