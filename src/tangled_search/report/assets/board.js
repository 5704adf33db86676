// Draws a board from the description that its game supplies (games/drawing.py, report/boards.py). It knows no game's
// rules. The reports and the play page share this file, which follows zoom.js and places.js. Users' text is set
// only as textContent.
"use strict";

const byId = (id) => document.getElementById(id);
const CELL_WIDTH = 80;
const CHIP_CORNER = 23; // From the middle of a square, across and up, to a chip that leaves its dot in view.

function svgElement(parent, tag, attributes = {}, text = null) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (text !== null) made.textContent = text;
  return parent.appendChild(made);
}

function htmlElement(parent, tag, text = "", className = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  made.className = className;
  return parent.appendChild(made);
}

function signed(value, decimals = 2) {
  const digits = Math.abs(value).toFixed(decimals);
  return Number(digits) === 0 ? digits : (value < 0 ? "−" : "+") + digits;
}

// Every shape is an SVG path round the origin. An edge lies along the x axis.
const circle = (radius) => `M${-radius} 0a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ${-2 * radius} 0`;
const rectangle = (across, down) => `M${-across} ${-down}H${across}V${down}H${-across}Z`;
const stroke = (length) => `M${-length / 2} 0H${length / 2}`;
const CELL_SHAPES = {
  square: (inset) => rectangle(40 - inset, 40 - inset),
  hexagon: (inset) => {
    const [x, y] = [40 - inset, (40 - inset) / Math.sqrt(3)];
    return `M0 ${-2 * y}L${x} ${-y}V${y}L0 ${2 * y}L${-x} ${y}V${-y}Z`;
  },
  point: (inset) => circle(40 - inset),
  vertex: (inset) => circle(48 - inset),
  edge: (inset, length) => rectangle(length / 2, 23 - inset),
};
const LINE_FIGURES = ["thin", "dotted", "solid", "dashed"];
const FIGURES = {
  none: () => [],
  disc: () => [circle(30)],
  tile: () => ["M-22-30h44q8 0 8 8v44q0 8-8 8h-44q-8 0-8-8v-44q0-8 8-8z"],
  queen: () => [circle(30), "M-14 14l-5-23l11 10l8-17l8 17l11-10l-5 23z"],
  cross: () => [rectangle(29, 29), "M-13-13L13 13M13-13L-13 13"],
  ...Object.fromEntries(LINE_FIGURES.map((name) => [name, (length) => [stroke(length)]])),
};

const distance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
const lengthOf = (cell) => (cell.end ? distance(cell.at, cell.end) : 0);

// The middle of a cell, or the point that is `along` from there in the direction of an edge.
function middleOf(cell, along = 0) {
  if (!cell.end) return cell.at;
  return cell.at.map((start, axis) => start + (cell.end[axis] - start) * (0.5 + along / lengthOf(cell)));
}

function placed(cell) {
  const radians = cell.end ? Math.atan2(cell.end[1] - cell.at[1], cell.end[0] - cell.at[0]) : 0;
  return `translate(${middleOf(cell)}) rotate(${(radians * 180) / Math.PI})`;
}

function drawPiece(group, piece, length) {
  group.setAttribute("class", `piece ${piece.figure} ${piece.colour}`);
  group.replaceChildren();
  for (const d of FIGURES[piece.figure](length)) svgElement(group, "path", { d });
}

const chipWidth = (text) => (text.length > 2 ? 14 + 14 * text.length : CHIP_WIDTH);

function drawChip(parent, point, text, className) {
  const group = svgElement(parent, "g", { class: `chip ${className}`, transform: `translate(${point})` });
  const width = chipWidth(text);
  svgElement(group, "rect", { x: -width / 2, y: -CHIP_WIDTH / 2, width, height: CHIP_WIDTH, rx: 8 });
  svgElement(group, "text", {}, text);
  return group;
}

// An arrow along the SVG path `d`. It stops short of both ends, so that it does not hide the pieces there.
function drawArrow(parent, d, className) {
  const group = svgElement(parent, "g", { class: `arrow ${className}` });
  const shaft = svgElement(group, "path", { d });
  const length = shaft.getTotalLength();
  shaft.setAttribute("stroke-dasharray", `0 10 ${length - 44} ${length}`);
  const [base, tip] = [length - 36, length - 16].map((along) => shaft.getPointAtLength(along));
  const degrees = (Math.atan2(tip.y - base.y, tip.x - base.x) * 180) / Math.PI;
  svgElement(group, "polygon", { points: "0,-13 22,0 0,13", transform: `translate(${base.x} ${base.y}) rotate(${degrees})` });
}

// A small picture for a legend, a menu or a heading. `sample` has any of: a cell's `ground` class, a `piece`, a
// `mark` (dot, ring, capture or link), and a `chip` as its text and class.
function drawSample(parent, { ground, piece, mark, chip }) {
  const isLine = piece && LINE_FIGURES.includes(piece.figure);
  const [across, down] = chip ? [chipWidth(chip[0]) / 2 + 3, 20] : [isLine ? 56 : 34, 34];
  const box = [-across, -down, 2 * across, 2 * down];
  const svg = svgElement(parent, "svg", { class: "sample", viewBox: box, width: (18 * across) / down, "aria-hidden": true });
  if (ground) svgElement(svg, "rect", { class: `swatch ${ground}`, x: -32, y: -32, width: 64, height: 64, rx: 10 });
  if (piece) drawPiece(svgElement(svg, "g"), piece, 100);
  if (mark) svgElement(svg, "path", { class: mark, d: { dot: circle(14), link: stroke(50) }[mark] ?? circle(26) });
  if (chip) drawChip(svg, [0, 0], ...chip);
  return svg;
}

const fitBoard = byId("frame") && makeZoomable(byId("frame"), ["zoom-in", "zoom-out", "zoom-reset"].map(byId));

// The elements of board.html, showing one game's board. A game with no drawing is shown by its text pictures.
class BoardView {
  // `pageLegend` explains the page's own marks. Each entry is a sample, or a list of them, and a text.
  constructor({ drawing, turnParts }, pageLegend) {
    Object.assign(this, { drawing, turnParts, cells: [], pieces: [], contents: [] });
    for (const id of ["frame", "zoom", "legend"]) byId(id).hidden = !drawing;
    byId("picture").hidden = Boolean(drawing);
    for (const id of ["board", "legend"]) byId(id).replaceChildren();
    if (!drawing) return;
    this.drawBoard(byId("board"));
    this.drawLegend(pageLegend);
    fitBoard(drawing.box[2], drawing.box[3]);
  }

  drawBoard(svg) {
    const { box, decorations, labels, cells } = this.drawing;
    svg.setAttribute("viewBox", box);
    for (const { path, style, colour } of decorations) svgElement(svg, "path", { d: path, class: `${style} ${colour}` });
    const [grounds, pieces, texts] = ["", "inert", "inert"].map((name) => svgElement(svg, "g", { class: name }));
    this.overlay = svgElement(svg, "g", { class: "inert" });
    const edgesFirst = [...cells.keys()].sort((a, b) => Boolean(cells[b].end) - Boolean(cells[a].end));
    for (const index of edgesFirst) {
      const cell = cells[index];
      const group = svgElement(grounds, "g", { "data-cell": cell.name, transform: placed(cell) });
      svgElement(group, "path", { class: "ground", d: CELL_SHAPES[cell.shape](0, lengthOf(cell)) });
      svgElement(group, "path", { class: "outline", d: CELL_SHAPES[cell.shape](4, lengthOf(cell)) });
      svgElement(group, "title");
      this.cells[index] = group;
      this.pieces[index] = svgElement(pieces, "g", { "data-on": cell.name, transform: placed(cell) });
    }
    for (const { text, at: [x, y], colour } of labels) svgElement(texts, "text", { class: `label ${colour}`, x, y }, text);
  }

  drawLegend(pageLegend) {
    const { pieces, colour_meanings: colours, chain_meaning: chain } = this.drawing;
    const entries = [
      ...pieces.map((piece) => [{ piece }, piece.meaning]),
      ...Object.entries(colours).map(([ground, meaning]) => [{ ground }, meaning]),
      [{ ground: "last" }, "the last move"],
      [{ mark: "link" }, chain],
      ...pageLegend,
    ];
    for (const [samples, text] of entries.filter((entry) => entry[1])) {
      const item = htmlElement(byId("legend"), "li");
      for (const sample of [samples].flat()) drawSample(item, sample);
      item.append(text);
    }
  }

  // The cells that are clicked to play `move`, in order.
  cellsOf(move) {
    return this.drawing?.clicks[move].cells ?? [];
  }

  // The menu's entry that plays `move`, if it has one.
  optionOf(move) {
    return this.drawing?.options[this.drawing.clicks[move].option] ?? null;
  }

  isEmpty(cell) {
    return this.drawing.pieces[this.contents[cell]].figure === "none";
  }

  // Appends the piece that stands for a player, if the game is drawn.
  drawSeat(parent, seat) {
    if (this.drawing) drawSample(parent, { piece: this.drawing.pieces[this.drawing.seat_pieces[seat]] });
  }

  // Shows `line` after `ply` moves, with its last turn and, at its end, why it was won. Earlier marks are removed.
  show(line, ply) {
    this.line = line;
    if (!this.drawing) {
      byId("picture").textContent = line.pictures[ply];
      return;
    }
    const contents = [...this.drawing.start];
    for (const changes of line.changes.slice(0, ply)) {
      for (let at = 0; at < changes.length; at += 2) contents[changes[at]] = changes[at + 1];
    }
    this.drawing.cells.forEach((cell, index) => {
      this.cells[index].setAttribute("class", `cell ${cell.shape} ${cell.colour}`);
      if (contents[index] !== this.contents[index]) this.fill(index, this.drawing.pieces[contents[index]]);
    });
    this.contents = contents;
    this.overlay.replaceChildren();
    this.places = new Places(this.drawing);
    if (ply) this.markLastTurn(ply);
    if (ply === line.moves.length && line.explanation) this.markExplanation(line.explanation);
  }

  fill(index, piece) {
    const [cell, group] = [this.drawing.cells[index], this.pieces[index]];
    drawPiece(group, piece, lengthOf(cell));
    if (cell.shape === "vertex") {
      const inside = { class: `name ${cell.name.length > 1 ? "long" : ""}` };
      svgElement(group, "text", hasNameOutside(cell) ? { class: "outside", y: -NAME_RISE } : inside, cell.name);
    }
    const text = `${cell.end || cell.shape === "vertex" ? `${cell.shape} ` : ""}${cell.name}, ${piece.name}`;
    this.cells[index].setAttribute("aria-label", text);
    this.cells[index].querySelector("title").textContent = text;
  }

  // The cells that a played move touched. A move that names none, such as a swap, may still have changed some.
  cellsTouchedAt(ply) {
    const cells = this.cellsOf(this.line.moves[ply]);
    return cells.length ? cells : this.line.changes[ply].filter((_, at) => at % 2 === 0);
  }

  markLastTurn(ply) {
    const first = ply - 1 - ((ply - 1) % this.turnParts);
    const moves = this.line.moves.slice(first, ply);
    for (let at = first; at < ply; at++) this.highlight(this.cellsTouchedAt(at), "last");
    this.drawArrows(moves.flatMap((move) => this.cellsOf(move)), this.line.routes[first]?.[moves[0]], "last");
  }

  markExplanation({ chain, notes }) {
    const points = chain.map((cell) => this.drawing.cells[cell].at);
    this.highlight(chain, "chain");
    const links = points.flatMap((from, at) =>
      points.slice(at + 1).filter((to) => distance(from, to) < 1.1 * CELL_WIDTH).map((to) => `M${from}L${to}`));
    if (links.length) svgElement(this.overlay, "path", { class: "link", d: links.join("") });
    for (const [cell, text] of Object.entries(notes)) {
      drawChip(this.overlay, this.places.besideVertex(this.drawing.cells[cell], chipWidth(text)), text, "note");
    }
  }

  // Marks a move that could be played after `ply` moves.
  markMove(move, ply, className) {
    this.highlight(this.cellsOf(move), className);
    this.drawArrows(this.cellsOf(move), this.line.routes[ply]?.[move], className);
  }

  highlight(cells, className) {
    for (const cell of cells) this.cells[cell].classList.add(className);
  }

  drawArrows(cells, route, className) {
    const points = cells.map((cell) => middleOf(this.drawing.cells[cell]));
    const paths = route ? [route] : points.slice(1).map((to, at) => `M${points[at]}L${to}`);
    for (const path of paths) drawArrow(this.overlay, path, className);
  }

  // `mark` is dot, ring or capture.
  drawMark(cell, mark) {
    const transform = placed(this.drawing.cells[cell]);
    svgElement(this.overlay, "path", { class: mark, d: circle(mark === "dot" ? 9 : 34), transform });
  }

  // A chip for `move` on `cell`. On an edge, each of the menu's options has its own place, and its piece's colour.
  drawChip(move, cell, text, className) {
    const [where, option] = [this.drawing.cells[cell], this.optionOf(move)];
    const withPieces = this.drawing.options.filter(({ piece }) => piece !== null);
    let point = where.at;
    if (where.end) point = this.places.alongEdge(where, withPieces.length)[withPieces.indexOf(option)];
    else if (where.shape === "vertex") point = this.places.besideVertex(where, chipWidth(text));
    else if (where.shape !== "hexagon") point = [point[0] + CHIP_CORNER, point[1] - CHIP_CORNER];
    const colour = this.drawing.pieces[option?.piece]?.colour ?? "accent";
    drawChip(this.overlay, point, text, `${colour} ${className}`).dataset.move = move;
  }
}
