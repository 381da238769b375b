// Keeps `ratio` and `custom_ratio` in step, and fills in the patterns of a file prefix.

import { app } from "../../scripts/app.js";

const CUSTOM = "custom";
const PREFIX_WIDGETS = { CropperFormatSet: "prefix", CropperTrainingSet: "out" };

const widgetOf = (node, name) => node.widgets?.find((widget) => widget.name === name);
const isLinked = (node, { name }) => node.inputs?.some((input) => input.name === name && input.link != null);

function afterEdit(widget, act) {
  const { callback } = widget;
  widget.callback = function (...given) {
    callback?.apply(this, given);
    act();
  };
}

function linkRatios(node, ratio, typed) {
  afterEdit(typed, () => {
    if (typed.value.trim()) ratio.value = CUSTOM;
  });
  afterEdit(ratio, () => {
    if (ratio.value !== CUSTOM) typed.value = "";
  });

  // A workflow saved without this property could hold text that had no effect. It must crop as it did.
  node.properties.unused_custom_ratio = "";
  const { onConfigure } = node;
  node.onConfigure = function (saved) {
    onConfigure?.call(this, saved);
    if (saved.properties?.unused_custom_ratio !== undefined || isLinked(node, ratio) || isLinked(node, typed)) return;
    if (ratio.value === CUSTOM || !typed.value?.trim()) return;
    const detail = `ratio is ${ratio.value}, so custom_ratio "${typed.value}" wasn't in use. Type it again to use it.`;
    app.extensionManager.toast.add({ severity: "info", summary: node.title, detail });
    node.properties.unused_custom_ratio = typed.value;
    typed.value = "";
  };
}

app.registerExtension({
  name: "Cropper.Inputs",
  nodeCreated(node) {
    if (!node.comfyClass?.startsWith("Cropper")) return;
    const [ratio, typed] = [widgetOf(node, "ratio"), widgetOf(node, "custom_ratio")];
    if (ratio && typed) linkRatios(node, ratio, typed);
    const prefix = widgetOf(node, PREFIX_WIDGETS[node.comfyClass]);
    // Only the frontend can read %Node.widget%, and it does so only for core's own nodes.
    if (prefix) prefix.serializeValue = () => window.comfyAPI.utils.applyTextReplacements(app, prefix.value);
  },
});
