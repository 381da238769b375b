// Keeps each run's result with the workflow tab that queued it.
// ComfyUI hands a result to the node of that id in whichever tab is in front.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const tabOfJob = new Map();
const viewsOfTab = new WeakMap();
let queuingTab;

const frontTab = () => app.extensionManager?.workflow?.activeWorkflow;

// Calls `onResult` when a Pick Crop of the front tab has run.
export function followRuns(onResult) {
  // No event tells which tab a job is from.
  const { queuePrompt } = api;
  api.queuePrompt = async function (...request) {
    const tab = (queuingTab = frontTab());
    try {
      const reply = await queuePrompt.apply(this, request);
      if (tab) tabOfJob.set(reply?.prompt_id, new WeakRef(tab));
      return reply;
    } finally {
      queuingTab = undefined;
    }
  };

  api.addEventListener("executed", ({ detail }) => {
    if (!detail.output?.cropper_pick) return;
    // ComfyUI keeps this object among the front tab's outputs, and offers it again later.
    detail.output.cropper_filed = true;
    // A cached result can arrive before the reply that names its job.
    const tab = tabOfJob.has(detail.prompt_id) ? tabOfJob.get(detail.prompt_id).deref() : (queuingTab ?? frontTab());
    if (!tab) return;
    const path = String(detail.display_node ?? detail.node);
    viewsOfTab.set(tab, { ...viewsOfTab.get(tab), [path]: detail.output.cropper_pick });
    if (tab === frontTab()) onResult(nodeAtPath(path), detail.output.cropper_pick);
  });
}

// Pairs of a node of the front tab and its latest views. `outputs` adds those of a run opened from the history.
export function frontResults(outputs) {
  const unfiled = Object.entries(outputs).filter(([, output]) => output?.cropper_pick && !output.cropper_filed);
  const filed = Object.entries(viewsOfTab.get(frontTab()) ?? {});
  return [
    ...unfiled.map(([locator, output]) => [nodeAtLocator(locator), output.cropper_pick]),
    ...filed.map(([path, views]) => [nodeAtPath(path), views]),
  ];
}

// "12:3" is node 3 within the subgraph node 12.
function nodeAtPath(path) {
  const [first, ...inner] = path.split(":");
  return inner.reduce((node, id) => node?.subgraph?.getNodeById(id), app.rootGraph.getNodeById(first));
}

// A node's id, after its subgraph's id if it is in one.
function nodeAtLocator(locator) {
  const [id, subgraph] = locator.split(":").reverse();
  return (subgraph ? app.rootGraph.subgraphs.get(subgraph) : app.rootGraph)?.getNodeById(id);
}
