// Lists the choices that the picker has no picture for, so that none is removed unseen.

import { element } from "./elements.js";
import { describeSides, isBox } from "./geometry.js";

// `entries` are pairs of a key and a box.
export function choiceList(entries, pictureUrl, remove) {
  const rows = entries.map(([key, box]) => {
    // ComfyUI empties its folder of previews when it starts.
    const onerror = (event) => event.target.remove();
    const picture = element("img", "", { alt: "", loading: "lazy", draggable: false, onerror, src: pictureUrl(key) });
    const button = element("button", "cropper-remove", { onclick: () => remove([key]) }, "Remove");
    return element("div", "cropper-row", {}, picture, element("span", "cropper-text", {}, describe(box)), button);
  });
  if (rows.length < 2) return rows;
  const onclick = () => remove(entries.map(([key]) => key));
  return [...rows, element("button", "cropper-remove-all", { onclick }, `Remove these ${rows.length}`)];
}

function describe(box) {
  if (!isBox(box)) return `Not a box: ${JSON.stringify(box)}`;
  return `${describeSides(box.slice(2))} at ${box[0]}, ${box[1]}`;
}
