// The page for play. The server holds the game; this shows its answers and sends the person's moves.
"use strict";

const byId = (id) => document.getElementById(id);
const { board, agent } = JSON.parse(byId("setup").textContent);
const drawing = drawBoard(byId("board"), board);
const main = document.querySelector("main");
const picker = byId("picker");
const MAX_NOTED_VERTICES = 24; // On a larger board, only the owners' influences are written beside them.
const NO_INSIGHT = { opinion: null, exact: null };
const RESULT_LETTERS = { 1: "W", 0: "D", "-1": "L" };
const COLOUR_KEYS = { 1: 0, 2: 1, 3: 2, z: 0, g: 1, p: 2 };
const STEP_KEYS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

// Each edge and vertex, with the moves that can be made on it.
const targets = [
  ...drawing.edges.map((element, edge) => ({ element, moves: [0, 1, 2].map((colour) => 3 * edge + colour) })),
  ...drawing.vertices.map((element, vertex) => ({ element, moves: [3 * board.edges.length + vertex] })),
];
let view = null;
let insight = NO_INSIGHT;
let picked = null;
let queue = Promise.resolve();
let waiting = 0;

async function post(action, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${action}`, options).catch(() => {
    throw new Error("The server has stopped. Run the command again, and reload this page.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Actions run one after another, each followed by the agent's reply and the values that are switched on.
function act(action, body) {
  closePicker();
  waiting += 1;
  main.setAttribute("aria-busy", true);
  queue = queue.then(async () => {
    byId("problem").hidden = true;
    try {
      show(await post(action, body));
      if (!view.legal.length && !view.verdicts) show(await post("reply"));
      await fetchInsight();
    } catch (error) {
      byId("problem").textContent = error.message;
      byId("problem").hidden = false;
      await post("state").then(show, () => {});
    }
    main.setAttribute("aria-busy", --waiting > 0);
  });
}

async function fetchInsight() {
  const wanted = { agent: byId("show-agent").checked, exact: byId("show-exact").checked };
  if (!view.legal.length || !(wanted.agent || wanted.exact)) return;
  byId("detail").textContent = "Working out the values…";
  show(view, await post("insight", wanted));
}

const isOpen = (target) => view?.legal.includes(target.moves[0]) ?? false;
const exactLetter = (move) => RESULT_LETTERS[insight.exact?.[board.moveNames[move]]] ?? null;

function valuesOf(move) {
  const value = insight.opinion?.move_values[board.moveNames[move]];
  return [value === undefined ? null : signed(value), exactLetter(move)].filter(Boolean).join(" ");
}

function show(newView, newInsight = NO_INSIGHT) {
  [view, insight] = [newView, newInsight];
  const hint = insight.opinion ? board.moveNames.indexOf(insight.opinion.move) : null;
  const position = positionAfter(board, view.moves);
  const isNoted = (vertex) => board.points.length <= MAX_NOTED_VERTICES || position.owners.includes(vertex);
  drawing.show({
    ...position,
    hint,
    chips: targets.slice(0, board.edges.length).map(({ moves }) => moves.map(exactLetter)),
    notes: view.verdicts?.[0].influence.map((value, vertex) => (value !== null && isNoted(vertex) ? signed(value) : "")),
  });
  for (const target of targets) {
    target.element.setAttribute("role", isOpen(target) ? "button" : "img");
    target.element.setAttribute("tabindex", isOpen(target) ? 0 : -1);
  }
  byId("undo").disabled = !view.canUndo;
  byId("record").textContent = view.moves.map((move, ply) => `${ply + 1}.\u00a0${board.moveNames[move]}`).join("  ");
  showStatus();
  showInsight(hint);
  showVerdicts();
}

function showStatus() {
  const seat = SEATS[view.seat];
  let [status, detail] = [`${agent} is thinking…`, `You are ${seat}.`];
  if (view.verdicts) {
    const { winner } = view.verdicts[0];
    status = winner === "draw" ? "It is a draw" : winner === seat ? "You win" : `${agent} wins`;
  } else if (view.legal.length) {
    status = "Your move";
    if (view.moves.length) detail += ` ${agent} played ${board.moveNames[view.moves.at(-1)]}.`;
    if (view.legal[0] < 3 * board.edges.length) detail += " Click an edge to colour it.";
    if (view.legal.at(-1) >= 3 * board.edges.length) detail += " Click a vertex to claim it.";
  }
  byId("status").replaceChildren();
  const subject = view.verdicts?.[0].winner ?? SEATS[view.moves.length % 2];
  if (subject !== "draw") htmlElement(byId("status"), "i", "", `seat ${subject}`);
  byId("status").append(status);
  byId("detail").textContent = detail;
}

function addRow(table, cells, tag = "td") {
  const row = htmlElement(table, "tr");
  return cells.map((text) => htmlElement(row, tag, text));
}

function resetCard(id, title, shown) {
  const card = byId(id);
  card.hidden = !shown;
  card.replaceChildren();
  htmlElement(card, "h2", title);
  return card;
}

function showInsight(hint) {
  const { opinion, exact } = insight;
  const card = resetCard("insight", "What each move is worth to you", opinion || exact);
  if (opinion) {
    const value = opinion.value === null ? "" : ` It values your position at ${signed(opinion.value)}, from −1 to +1.`;
    htmlElement(card, "p", `${agent} would play ${opinion.move}.${value}`, "soft");
  }
  if (exact) htmlElement(card, "p", "With perfect play after it: W you win, D a draw, L you lose.", "soft");
  const rows = targets.filter((target) => isOpen(target) && target.moves.some(valuesOf));
  if (!rows.length) return;
  const table = htmlElement(htmlElement(card, "div", "", "scroll"), "table");
  addRow(table, ["edge", ...COLOURS.slice(1)], "th").forEach((cell, colour) => {
    if (colour) cell.prepend(htmlElement(cell, "i", "", `swatch ${COLOURS[colour]}`));
  });
  for (const { moves } of rows) {
    const name = board.edgeNames[describeMove(board, moves[0]).edge] ?? board.moveNames[moves[0]];
    const cells = addRow(table, [name, ...moves.map((move) => valuesOf(move) || "·")]);
    if (moves.includes(hint)) cells[1 + moves.indexOf(hint)].className = "hint";
  }
}

function showVerdicts() {
  const { verdicts } = view;
  const card = resetCard("verdicts", "What the judges say", verdicts);
  if (!verdicts) return;
  const table = htmlElement(htmlElement(card, "div", "", "scroll"), "table");
  addRow(table, ["", ...verdicts.map(({ judge }) => judge)], "th");
  addRow(table, ["winner", ...verdicts.map(({ winner }) => winner)]);
  addRow(table, ["red's score", ...verdicts.map(({ score }) => signed(score, 4))]);
  const { owners } = positionAfter(board, view.moves);
  for (const vertex of new Set([...owners, ...board.vertexNames.keys()])) {
    const values = verdicts.map(({ influence }) => (influence[vertex] === null ? "·" : signed(influence[vertex], 3)));
    const [cell] = addRow(table, [`influence of ${board.vertexNames[vertex]}`, ...values]);
    if (owners.includes(vertex)) cell.prepend(htmlElement(cell, "i", "", `seat ${SEATS[owners.indexOf(vertex)]}`));
  }
  const notes = [`${verdicts[0].judge} decides the game.`];
  if (verdicts.some(({ judge }) => judge.startsWith("schrodinger"))) notes.push("schrodinger simulates a quantum anneal.");
  notes.push("sa is classical simulated annealing.");
  if (verdicts.length === 1) notes.push("This board is too large to simulate the quantum anneal here.");
  htmlElement(card, "p", notes.join(" "), "soft");
}

function playMove(move) {
  if (view.legal.includes(move)) act("move", { move, state: view.state });
}

function openPicker(target) {
  closePicker();
  if (!isOpen(target)) return;
  picked = target;
  target.element.setAttribute("aria-expanded", true);
  picker.replaceChildren();
  for (const move of target.moves) {
    const name = COLOURS[describeMove(board, move).colour];
    const button = htmlElement(picker, "button");
    button.setAttribute("role", "menuitem");
    if (name) htmlElement(button, "i", "", `swatch ${name}`);
    button.append(name ?? "claim");
    htmlElement(button, "span", valuesOf(move), "soft");
    button.addEventListener("click", () => playMove(move));
  }
  const [box, frame] = [target.element, byId("table")].map((element) => element.getBoundingClientRect());
  picker.hidden = false;
  picker.style.left = `${Math.max(box.left + box.width / 2 - frame.left, picker.offsetWidth / 2)}px`;
  picker.style.top = `${Math.min(box.top + box.height / 2 - frame.top, frame.height - picker.offsetHeight - 20)}px`;
  picker.firstChild.focus();
}

function closePicker() {
  if (!picked) return;
  picked.element.removeAttribute("aria-expanded");
  picked.element.focus({ preventScroll: true });
  picker.hidden = true;
  picked = null;
}

function moveFocus(step) {
  const all = picked ? [...picker.children] : targets.map(({ element }) => element);
  const at = all.indexOf(document.activeElement);
  const order = [...all.slice(at + 1), ...all.slice(0, Math.max(at, 0))];
  (step > 0 ? order : order.reverse()).find((element) => element.tabIndex === 0)?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const target = picked ?? targets.find(({ element }) => element === document.activeElement);
  const key = event.key.toLowerCase();
  const control = { u: "undo", a: "show-agent", e: "show-exact" }[key];
  if (event.key in STEP_KEYS) moveFocus(STEP_KEYS[event.key]);
  else if (key in COLOUR_KEYS && target?.moves.length === 3) playMove(target.moves[COLOUR_KEYS[key]]);
  else if ((key === "enter" || key === " ") && target && !picked) openPicker(target);
  else if (key === "escape") closePicker();
  else if (control) byId(control).click();
  else return;
  event.preventDefault();
});
document.addEventListener("click", (event) => {
  const target = targets.find(({ element }) => element.contains(event.target));
  if (target) openPicker(target);
  else closePicker();
});
byId("undo").addEventListener("click", () => act("undo"));
for (const seat of SEATS) byId(`new-${seat}`).addEventListener("click", () => act("new", { seat }));
for (const id of ["show-agent", "show-exact"]) byId(id).addEventListener("change", () => act("state"));
act("state");
