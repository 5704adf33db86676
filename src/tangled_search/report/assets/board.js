// Draws a Tangled board. The reports and the page for play share this file. Users' text is set only as textContent.
"use strict";

const COLOURS = ["uncoloured", "grey", "green", "purple"];
const SEATS = ["red", "blue"];
const BOARD_RADIUS = 440;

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

// A move's number is three times its edge plus its colour, from grey. Claims of vertices follow.
function describeMove(board, move) {
  const claims = 3 * board.edges.length;
  return move < claims ? { edge: Math.floor(move / 3), colour: (move % 3) + 1 } : { vertex: move - claims };
}

function positionAfter(board, moves) {
  const position = { colours: board.edges.map(() => 0), owners: [...board.owners], last: null };
  moves.forEach((move, ply) => {
    const { edge, colour, vertex } = (position.last = describeMove(board, move));
    if (vertex === undefined) position.colours[edge] = colour;
    else position.owners[ply % 2] = vertex;
  });
  return position;
}

// Returns the edges' and vertices' elements, and `show`, which takes a position with any of these extras:
// `errors`, moves to mark; `hint`, a move; `chips`, for each edge a letter or null for each colour; `notes`, by vertex.
function drawBoard(svg, board) {
  const points = board.points.map(([x, y]) => [x * BOARD_RADIUS, y * BOARD_RADIUS]);
  const lengths = board.edges.map(([u, v]) => Math.hypot(points[u][0] - points[v][0], points[u][1] - points[v][1]));
  const radius = Math.max(5, Math.min(32, 0.26 * Math.min(...lengths)));
  const height = Math.max(...points.map(([, y]) => y)) + 80;
  svg.setAttribute("viewBox", `-520 ${-height} 1040 ${2 * height}`);
  svg.style.setProperty("--unit", `${radius / 32}px`);

  const edges = board.edges.map(([u, v], edge) => {
    const group = svgElement(svg, "g", { "data-edge": edge });
    const [[x1, y1], [x2, y2]] = [points[u], points[v]];
    const degrees = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
    const transform = `translate(${x1} ${y1}) rotate(${degrees})`;
    const halo = { y: -0.55 * radius, width: lengths[edge], height: 1.1 * radius };
    svgElement(group, "rect", { class: "halo", transform, ...halo });
    svgElement(group, "line", { x1, y1, x2, y2 });
    svgElement(group, "title");
    return group;
  });
  const vertices = points.map(([x, y], vertex) => {
    const name = board.vertexNames[vertex];
    const group = svgElement(svg, "g", { "data-vertex": vertex, transform: `translate(${x} ${y})` });
    svgElement(group, "circle", { class: "halo", r: 1.4 * radius });
    svgElement(group, "circle", { class: "disc", r: radius });
    svgElement(group, "rect", { class: "square", x: -radius, y: -radius, width: 2 * radius, height: 2 * radius, rx: radius / 4 });
    const outside = name.length > 3;
    svgElement(group, "text", outside ? { class: "outside", y: -1.6 * radius } : { class: "name" }, name);
    svgElement(group, "title");
    return group;
  });
  const overlay = svgElement(svg, "g", { class: "overlay" });

  function middle({ edge, vertex }) {
    if (edge === undefined) return [points[vertex][0] + radius, points[vertex][1] - radius];
    const [u, v] = board.edges[edge];
    return [(points[u][0] + points[v][0]) / 2, (points[u][1] + points[v][1]) / 2];
  }

  function badge([x, y], text, className, width) {
    const group = svgElement(overlay, "g", { class: className, transform: `translate(${x} ${y})` });
    svgElement(group, "rect", { x: -width / 2, y: -0.52 * radius, width, height: 1.04 * radius, rx: radius / 4 });
    svgElement(group, "text", {}, text);
  }

  function label(group, className, text) {
    group.setAttribute("class", className);
    group.setAttribute("aria-label", text);
    group.querySelector("title").textContent = text;
  }

  function show({ colours, owners, last, errors = [], hint = null, chips = [], notes = [] }) {
    const hinted = hint === null ? null : describeMove(board, hint);
    const marks = (key, index) => (last?.[key] === index ? " last" : "") + (hinted?.[key] === index ? " hint" : "");
    edges.forEach((group, edge) => {
      const colour = COLOURS[colours[edge]];
      label(group, `edge ${colour}${marks("edge", edge)}`, `edge ${board.edgeNames[edge]}, ${colour}`);
    });
    vertices.forEach((group, vertex) => {
      const seat = SEATS[owners.indexOf(vertex)];
      const text = `vertex ${board.vertexNames[vertex]}${seat ? `, ${seat}'s` : ""}`;
      label(group, `vertex ${seat ?? "free"}${marks("vertex", vertex)}`, text);
    });
    overlay.replaceChildren();
    chips.forEach((letters, edge) => {
      const [x, y] = middle({ edge });
      const [u, v] = board.edges[edge];
      const step = [0, 1].map((axis) => ((points[v][axis] - points[u][axis]) / lengths[edge]) * 1.2 * radius);
      letters.forEach((letter, place) => {
        const at = [x + (place - 1) * step[0], y + (place - 1) * step[1]];
        if (letter) badge(at, letter, `chip ${COLOURS[place + 1]} is-${letter}`, 1.04 * radius);
      });
    });
    for (const move of errors) badge(middle(describeMove(board, move)), "?", "chip error", 1.04 * radius);
    notes.forEach((text, vertex) => {
      if (text) badge([points[vertex][0], points[vertex][1] + 1.5 * radius], text, "note", 2.7 * radius);
    });
  }

  return { edges, vertices, show };
}
