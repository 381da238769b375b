// Boxes are [x, y, width, height] in pixels of the image that was searched.
// `stage` is the box that they lie in: the image, and any padding around it.
// `sizes` are the sides that the node allows: { ladder } at a ratio, or else { smallest, largest, step }.

const AXES = [0, 1];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const area = ([width, height]) => width * height;

export const isBox = (value) => Array.isArray(value) && value.length === 4 && value.every(Number.isFinite);
export const sameBox = (first, second) => first.every((value, at) => value === second[at]);
export const describeSides = (sides) => sides.join("×");

function nearestSides(wanted, { ladder, smallest, largest, step }, room = [Infinity, Infinity]) {
  if (ladder) {
    const miss = (sides) => Math.abs(area(sides) - area(wanted));
    const fitting = ladder.filter((sides) => AXES.every((at) => sides[at] <= room[at]));
    return fitting.reduce((best, sides) => (miss(sides) < miss(best) ? sides : best), ladder[0]);
  }
  return AXES.map((at) => {
    const steps = Math.min(Math.round(wanted[at] / step), Math.floor(room[at] / step));
    return clamp(steps * step, smallest[at], largest[at]);
  });
}

function placed(corner, sides, stage) {
  const within = (at) => clamp(Math.round(corner[at]), stage[at], stage[at] + stage[at + 2] - sides[at]);
  return [...AXES.map(within), ...sides];
}

// The box that the node cuts for a choice, which may have been made under other limits.
export function fitted(box, { stage, sizes }) {
  const sides = nearestSides(box.slice(2), sizes);
  const corner = AXES.map((at) => box[at] + (box[at + 2] - sides[at]) / 2);
  return placed(corner, sides, stage);
}

export function moved(box, shift, { stage }) {
  const corner = AXES.map((at) => box[at] + shift[at]);
  return placed(corner, box.slice(2), stage);
}

// `handle` is -1, 0 or 1 for each axis. The opposite side stays where it is.
export function resized(box, handle, shift, { stage, sizes, ratio }) {
  const anchor = AXES.map((at) => box[at] + (handle[at] < 0 ? box[at + 2] : 0));
  const room = AXES.map((at) => (handle[at] < 0 ? anchor[at] - stage[at] : stage[at] + stage[at + 2] - anchor[at]));
  const dragged = AXES.map((at) => box[at + 2] + handle[at] * shift[at]);
  const sides = nearestSides(ratio ? onDiagonal(dragged, ratio) : dragged, sizes, room);
  const corner = AXES.map((at) => anchor[at] - (handle[at] < 0 ? sides[at] : 0));
  return placed(corner, sides, stage);
}

function onDiagonal(sides, ratio) {
  const height = Math.max(0, (sides[0] * ratio + sides[1]) / (ratio * ratio + 1));
  return [height * ratio, height];
}

// As shares of the stage.
export const onStage = (box, { stage }) => box.map((value, at) => (value - (at < 2 ? stage[at] : 0)) / stage[2 + (at % 2)]);

// The box's sides in the image that is cut, which may be a larger copy.
export function cutSides(box, { size, image_size }) {
  return AXES.map((at) => {
    const scaled = (edge) => (edge * image_size[at]) / size[at];
    return Math.max(1, Math.round(scaled(box[at] + box[at + 2]) - scaled(box[at])));
  });
}
