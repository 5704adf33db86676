// Finds room on a graph for its chips: the small labels that hold values and marks. Edges can cross and run at any
// angle, so no fixed place would do.
"use strict";

const CHIP_WIDTH = 34; // Also every chip's height.
const CHIP_GAP = 2;
const VERTEX_WIDTH = 60;
const EDGE_WIDTH = 13;
const NAME_RISE = 52; // From the middle of a vertex up to a name that does not fit in it.
const LETTER_WIDTH = 22;

const hasNameOutside = (vertex) => vertex.name.length > 3;

// 0, then one step back, one step on, two steps back, and so on.
const outwards = (count, step) => Array.from({ length: count }, (_, at) => (at % 2 ? -step : step) * Math.ceil(at / 2));

// A box is the x and y of its middle, its width and its height.
function sharedArea([x1, y1, width1, height1], [x2, y2, width2, height2]) {
  const shared = (at1, size1, at2, size2) => Math.max(0, Math.min(size1, size2, (size1 + size2) / 2 - Math.abs(at1 - at2)));
  return shared(x1, width1, x2, width2) * shared(y1, height1, y2, height2);
}

// How deep into a box an edge runs.
function intrusion([x, y, width, height], edge) {
  const [[fromX, fromY], length] = [edge.at, lengthOf(edge)];
  const [cos, sin] = [(edge.end[0] - fromX) / length, (edge.end[1] - fromY) / length];
  const [along, aside] = [(x - fromX) * cos + (y - fromY) * sin, (x - fromX) * sin - (y - fromY) * cos];
  const reach = (Math.abs(width * sin) + Math.abs(height * cos) + EDGE_WIDTH) / 2;
  return along < 0 || along > length ? 0 : Math.max(0, reach - Math.abs(aside));
}

// The places that have been given out in one picture of a board.
class Places {
  constructor({ cells, box: [left, top, width, height] }) {
    const vertices = cells.filter(({ shape }) => shape === "vertex");
    this.vertices = [
      ...vertices.map(({ at }) => [...at, VERTEX_WIDTH, VERTEX_WIDTH]),
      ...vertices.filter(hasNameOutside).map(({ at: [x, y], name }) => [x, y - NAME_RISE, LETTER_WIDTH * name.length, CHIP_WIDTH]),
    ];
    this.edges = cells.filter(({ end }) => end);
    this.frame = [left + width / 2, top + height / 2, width, height];
    [this.taken, this.rows] = [[], new Map()];
  }

  // A row of `count` places, as near the middle of the edge as it can be. An edge keeps the row that it is given.
  alongEdge(edge, count) {
    if (!this.rows.has(edge)) {
      const length = lengthOf(edge);
      const pitch = ((CHIP_WIDTH + CHIP_GAP) * length) / Math.max(...edge.at.map((start, axis) => Math.abs(edge.end[axis] - start)));
      const shifts = outwards(81, length / 100);
      const rowAt = (shift) => Array.from({ length: count }, (_, at) => middleOf(edge, shift + (at - (count - 1) / 2) * pitch));
      this.rows.set(edge, this.take(shifts.map(rowAt), CHIP_WIDTH, edge));
    }
    return this.rows.get(edge);
  }

  // A place that touches the vertex, below it if there is room.
  besideVertex({ at: [x, y] }, width) {
    const choices = outwards(24, Math.PI / 12).map((angle) => {
      const [across, down] = [Math.sin(angle), Math.cos(angle)];
      const reach = Math.min((VERTEX_WIDTH + width) / Math.abs(across), (VERTEX_WIDTH + CHIP_WIDTH) / Math.abs(down)) / 2;
      return [[x + (reach + CHIP_GAP) * across, y + (reach + CHIP_GAP) * down]];
    });
    return this.take(choices, width)[0];
  }

  // Each choice is a list of points, and the first of the least crowded is taken. Covering a chip is worst, then
  // covering a vertex or leaving the picture, and then lying on another edge.
  take(choices, width, ownEdge = null) {
    const boxAt = (point) => [...point, width + 1, CHIP_WIDTH + 1];
    const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
    const crowding = (box) =>
      100 * sum(this.taken, (other) => sharedArea(box, other)) +
      sum(this.vertices, (vertex) => sharedArea(box, vertex)) + box[2] * box[3] - sharedArea(box, this.frame) +
      sum(this.edges, (edge) => (edge === ownEdge ? 0 : EDGE_WIDTH * intrusion(box, edge)));
    const costs = choices.map((points) => Math.round(sum(points.map(boxAt), crowding)));
    const best = choices[costs.indexOf(Math.min(...costs))];
    this.taken.push(...best.map(boxAt));
    return best;
  }
}
