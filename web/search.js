// Lifts Auto Crop in the node search. Among equal matches ComfyUI goes by a table of how much each node is used, then
// by the shortest name. Every id of ours starts with Cropper, so "crop" would list Embed and Load VLM first.

import { app } from "../../scripts/app.js";

// As if it were used once: after core's popular nodes, and before those with no use at all.
const USES = 1;

app.registerExtension({
  name: "Cropper.Search",
  beforeRegisterVueAppNodeDefs(definitions) {
    const autoCrop = definitions.find(({ name }) => name === "CropperAutoCrop");
    if (autoCrop) autoCrop.postProcessSearchScores = ([match, ...rest]) => [match, -USES, ...rest];
  },
});
