// Boxes are [x, y, width, height] in pixels of the image.

// The server's floor on a crop's sides, as a share of the largest crop.
const LEAST_SIDE_SHARE = 0.1;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function moved([x, y, width, height], [dx, dy], size) {
  return [clamp(x + dx, 0, size[0] - width), clamp(y + dy, 0, size[1] - height), width, height].map(Math.round);
}

// `handle` is -1, 0 or 1 for each axis. The opposite side stays where it is.
export function resized(box, handle, shift, size, ratio) {
  const axes = [0, 1];
  const largest = ratio ? [Math.min(size[0], size[1] * ratio), Math.min(size[1], size[0] / ratio)] : size;
  const least = largest.map((side) => Math.ceil(side * LEAST_SIDE_SHARE));
  const anchor = axes.map((at) => box[at] + (handle[at] < 0 ? box[at + 2] : 0));
  const room = axes.map((at) => (handle[at] < 0 ? anchor[at] : size[at] - anchor[at]));
  let sides = axes.map((at) => box[at + 2] + handle[at] * shift[at]);
  if (ratio) {
    // The nearest point on the box's diagonal.
    const height = (sides[0] * ratio + sides[1]) / (ratio * ratio + 1);
    const fitting = clamp(height, least[1], Math.min(room[1], room[0] / ratio));
    sides = [fitting * ratio, fitting];
  } else {
    sides = axes.map((at) => clamp(sides[at], least[at], room[at]));
  }
  sides = sides.map((side) => Math.max(1, Math.round(side)));
  return [...axes.map((at) => anchor[at] - (handle[at] < 0 ? sides[at] : 0)), ...sides];
}

export const sameBox = (first, second) => first.every((value, at) => value === second[at]);
