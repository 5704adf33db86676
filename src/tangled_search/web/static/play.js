// The play page. The server holds the game; this file sends the person's actions and shows the answers.
"use strict";

const setup = JSON.parse(byId("setup").textContent);
const NO_INSIGHT = { opinion: null, exact: null };
const SWITCHES = { agent: byId("show-agent"), exact: byId("show-exact") };
const CONTROL_KEYS = { u: "undo", a: "show-agent", e: "show-exact" };
const GONE = 410; // The server now serves another game, so this page's drawing is wrong.

const page = {
  agent: setup.agent,
  seats: setup.board.seats,
  moveNames: setup.board.moveNames,
  board: new BoardView(setup.board, setup.board.drawing ? pageLegend(setup.board.drawing) : []),
  view: null, // The server's last answer.
  insight: NO_INSIGHT,
  chosen: [], // The cells of a move that have been clicked so far.
  changes: 0, // The actions that will change the position and have not been answered yet.
  get isChanging() {
    return this.changes > 0 || !this.view;
  },
};
const input = new MoveInput(page, { play, takeBack: undo, redraw });
let [queue, waiting, failures] = [Promise.resolve(), 0, 0];

function pageLegend(drawing) {
  const hasSteps = drawing.clicks.some(({ cells }) => cells.length > 1);
  const [movesPieces, isSolved] = [hasSteps || setup.board.turnParts > 1, !SWITCHES.exact.disabled];
  const hasDots = !drawing.options.length && !drawing.chain_meaning; // In a connection game, every empty cell is open.
  const letters = [..."WDL"].map((letter) => ({ chip: [letter, `accent is-${letter}`] }));
  return [
    [{ mark: "ring" }, movesPieces && "a piece that can move"],
    [{ mark: "dot" }, hasDots && "where you can play"],
    [{ mark: "capture" }, hasSteps && "a capture"],
    [{ ground: "hint" }, "the agent's suggestion"],
    [letters, isSolved && `win, draw or loss with perfect play${drawing.options.length ? ", by colour" : ""}`],
    [{ chip: ["+1.50", "note"] }, drawing.note_meaning],
  ];
}

async function post(action, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify({ ...body, page: setup.page }) };
  const response = await fetch(`/api/${action}`, options).catch(() => {
    throw new Error("The server has stopped. Run the command again, and reload this page.");
  });
  const answer = await response.json();
  if (response.status === GONE) {
    sessionStorage.setItem("problem", `${answer.error} This page now shows the new one.`);
    location.reload();
    await new Promise(() => {}); // Nothing more may be sent from the old page.
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function showProblem(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = !text;
}

// Tasks run one after another. If one fails, those that were queued behind it are dropped, since the person asked for
// them with a wrong picture of the game. Each is followed by the agent's reply and by the values that are switched on.
function enqueue(task, { changesPosition = false, after = () => {} } = {}) {
  const failuresBefore = failures;
  waiting += 1;
  page.changes += changesPosition;
  document.querySelector("main").setAttribute("aria-busy", true);
  queue = queue.then(async () => {
    if (failures === failuresBefore) await task().then(awaitReply).catch(recover);
    page.changes -= changesPosition;
    if (failures === failuresBefore) after();
    if (waiting === 1) await fetchInsight().catch(recover);
    document.querySelector("main").setAttribute("aria-busy", --waiting > 0);
  });
}

async function awaitReply() {
  if (!page.view.legal.length && !page.view.result) show(await post("reply"));
}

async function recover(error) {
  failures += 1;
  showProblem(error.message);
  await post("state").then(show, () => {});
}

async function fetchInsight() {
  const wanted = { agent: SWITCHES.agent.checked, exact: SWITCHES.exact.checked };
  if (!page.view?.legal.length || !(wanted.agent || wanted.exact)) return;
  htmlElement(resetCard("insight", INSIGHT_TITLE, true), "p", "Working out the values…", "soft");
  page.insight = await post("insight", { ...wanted, revision: page.view.revision });
  redraw();
}

function show(view) {
  if (view.revision !== page.view?.revision) {
    input.closeMenu();
    page.chosen = [];
  }
  [page.view, page.insight] = [view, NO_INSIGHT];
  redraw();
}

function redraw() {
  page.board.show(page.view, page.view.moves.length);
  input.show();
  byId("undo").disabled = !page.view.canUndo;
  showStatus(page);
  showInsight(page);
  showVerdicts(page);
}

function change(task, after) {
  input.closeMenu();
  showProblem("");
  enqueue(task, { changesPosition: true, after });
}

// A move is ignored until the person has seen the answer to the last one.
function play(move) {
  const body = { move, revision: page.view.revision };
  if (!page.isChanging && page.view.legal.includes(move)) change(() => post("move", body).then(show));
}

function undo(after) {
  change(async () => page.view.canUndo && show(await post("undo", { revision: page.view.revision })), after);
}

const refresh = () => enqueue(() => post("state").then(show));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const control = CONTROL_KEYS[event.key.toLowerCase()];
  if (control) byId(control).click();
  if (control || input.onKey(event)) event.preventDefault();
});
byId("undo").addEventListener("click", () => undo());
["first", "second"].forEach((seat, index) => {
  const button = byId(`new-${index}`);
  page.board.drawSeat(button, index);
  button.append(button.firstChild);
  button.addEventListener("click", () => change(() => post("new", { seat }).then(show)));
});
for (const box of Object.values(SWITCHES)) {
  box.checked = !box.disabled && sessionStorage.getItem(box.id) === "true";
  box.addEventListener("change", () => {
    sessionStorage.setItem(box.id, box.checked);
    refresh();
  });
}
for (const { name, keys } of setup.board.drawing?.options.filter((option) => option.keys) ?? []) {
  const line = byId("option-keys");
  [...keys.toUpperCase()].forEach((key, at) => line.append(at ? " or " : "", htmlElement(line, "kbd", key)));
  line.append(` plays ${name}. `);
}
showProblem(sessionStorage.getItem("problem") ?? "");
sessionStorage.removeItem("problem");
refresh();
