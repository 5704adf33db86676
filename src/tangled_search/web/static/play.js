// The play page. The server holds the game; this file sends the person's actions and shows the answers.
"use strict";

const setup = JSON.parse(byId("setup").textContent);
const NO_INSIGHT = { opinion: null, exact: null };
const SWITCHES = { agent: byId("show-agent"), exact: byId("show-exact") };
const CONTROL_KEYS = { u: "undo", a: "show-agent", e: "show-exact" };
const MOVED_ON = 409;
const GONE = 410; // The server has been restarted, perhaps with another game.
const NO_ANSWER = "A request got no answer from the server.";
const NO_SERVER = "The server has stopped, or cannot be reached. If you run the command again, open the address that it prints.";
const CAUGHT_UP = "The game had moved on while this page could not follow it. This is how it stands now.";

const page = {
  agent: setup.agent,
  seats: setup.board.seats,
  moveNames: setup.board.moveNames,
  board: new BoardView(setup.board, setup.board.drawing ? pageLegend(setup.board.drawing) : []),
  view: null, // The server's last answer.
  insight: NO_INSIGHT,
  chosen: [], // The cells of a move that have been clicked so far.
  changes: new Set(), // The names of the actions that will change the position and have not been answered yet.
  problem: null, // Its `text`, and `canRetry` if the game waits for the person to try again.
  isInStep: false, // Whether the server has described the game since the last failure.
  get isChanging() {
    return this.changes.size > 0 || !this.view;
  },
};
const input = new MoveInput(page, { play, takeBack: undo, redraw });
let [queue, waiting, failures] = [Promise.resolve(), 0, 0];

function pageLegend(drawing) {
  const hasSteps = drawing.clicks.some(({ cells }) => cells.length > 1);
  const [movesPieces, isSolved] = [hasSteps || setup.board.turnParts > 1, !SWITCHES.exact.disabled];
  const letters = [..."WDL"].map((letter) => ({ chip: [letter, `accent is-${letter}`] }));
  return [
    [{ mark: "ring" }, movesPieces && "a piece that can move"],
    [{ mark: "dot" }, hasDots(drawing) && "where you can play"],
    [{ mark: "capture" }, hasSteps && "a capture"],
    [{ ground: "hint" }, "the agent's suggestion"],
    [letters, isSolved && `win, draw or loss with perfect play${drawing.options.length ? ", by colour" : ""}`],
    [{ chip: ["+1.50", "note"] }, drawing.note_meaning],
  ];
}

async function post(action, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify({ ...body, page: setup.page }) };
  const [response, answer] = await fetch(`/api/${action}`, options)
    .then(async (received) => [received, await received.json()])
    .catch(() => Promise.reject(new Error(NO_ANSWER)));
  if (response.status === GONE) {
    sessionStorage.setItem("problem", `${answer.error} This page now shows the new one.`);
    location.reload();
    await new Promise(() => {}); // Nothing more may be sent from the old page.
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// Tasks run one after another. If one fails, those that were queued behind it are dropped, since the person asked for
// them with a wrong picture of the game. Each is followed by the agent's reply and by the values that are switched on.
function enqueue(task, { change = null, after = () => {} } = {}) {
  const failuresBefore = failures;
  const unlessFailed = (step) => failures === failuresBefore && step();
  waiting += 1;
  if (change) page.changes.add(change);
  document.querySelector("main").setAttribute("aria-busy", true);
  queue = queue.then(async () => {
    await unlessFailed(() => task().then(awaitReply).catch(recover));
    page.changes.delete(change);
    unlessFailed(after);
    if (waiting === 1 && !page.problem?.canRetry) await fetchInsight().catch(recover);
    document.querySelector("main").setAttribute("aria-busy", --waiting > 0);
  });
}

const awaitsAgent = () => !page.view.legal.length && !page.view.result;

async function awaitReply() {
  if (awaitsAgent()) show(await post("reply"));
}

// Asking how the game stands also tells a lost request from a stopped server. Nothing else is sent again unasked, since
// the agent's or the judge's calls may be costly.
async function recover({ message, status }) {
  let text = status === MOVED_ON && !page.isInStep ? CAUGHT_UP : message;
  [page.isInStep, page.insight] = [false, NO_INSIGHT];
  await post("state").then(show, (error) => (text = error.status ? error.message : NO_SERVER));
  failures += 1;
  page.problem = { text, canRetry: status !== MOVED_ON || !page.isInStep || awaitsAgent() };
  redraw();
}

async function fetchInsight() {
  const wanted = { agent: SWITCHES.agent.checked, exact: SWITCHES.exact.checked };
  if (!page.view?.legal.length || !(wanted.agent || wanted.exact)) return;
  page.insight = { ...NO_INSIGHT, isPending: true };
  redraw();
  page.insight = await post("insight", { ...wanted, revision: page.view.revision });
  redraw();
}

function show(view) {
  if (view.revision !== page.view?.revision) {
    input.closeMenu();
    page.chosen = [];
  }
  [page.view, page.insight, page.isInStep] = [view, NO_INSIGHT, true];
  redraw();
}

// Controls appear and vanish only here, so that the focus can be kept.
function redraw() {
  const focused = document.activeElement;
  showProblem(page);
  if (page.view) {
    page.board.show(page.view, page.view.moves.length);
    input.show();
    setEnabled(byId("undo"), page.view.canUndo);
    showStatus(page);
    showInsight(page);
    showRulings(page);
  }
  if (!focused.getClientRects().length || focused.matches("#turn, #buttons")) input.focusMoves(focused.dataset.move);
}

function dismissProblem() {
  page.problem = null;
  redraw();
}

// An action that is asked for again before its answer has come is done once.
function change(name, task, after) {
  if (page.changes.has(name)) return;
  input.closeMenu();
  dismissProblem();
  enqueue(task, { change: name, after });
}

// A move is ignored until the person has seen the answer to the last one.
function play(move) {
  const body = { move, revision: page.view.revision };
  if (!page.isChanging && page.view.legal.includes(move)) change("move", () => post("move", body).then(show));
}

function undo(after) {
  change("undo", async () => page.view.canUndo && show(await post("undo", { revision: page.view.revision })), after);
}

// A page that is out of step cannot tell what it would discard, so it asks, and then starts whatever the position is.
function newGame(seat) {
  const start = () => change(seat, () => post("new", { seat, revision: page.isInStep ? page.view.revision : null }).then(show));
  if (page.isInStep && !page.changes.has("move") && (!page.view.canUndo || page.view.result)) return start();
  byId("discard").onclick = start;
  byId("question").showModal();
}

const refresh = () => enqueue(() => post("state").then(show));

function tryAgain() {
  dismissProblem();
  refresh();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("question").open) return;
  const isOnSwitch = event.key === "Enter" && Object.values(SWITCHES).includes(event.target);
  const control = isOnSwitch ? event.target.id : CONTROL_KEYS[event.key.toLowerCase()];
  if (control && !event.repeat) byId(control).click();
  if (control || input.onKey(event)) event.preventDefault();
});
byId("undo").addEventListener("click", () => undo());
byId("retry").addEventListener("click", tryAgain);
byId("to-rules")?.addEventListener("click", () => (byId("rules").open = true));
["first", "second"].forEach((seat, index) => {
  const button = byId(`new-${index}`);
  page.board.drawSeat(button, index);
  button.append(button.firstChild);
  button.addEventListener("click", () => newGame(seat));
});
for (const box of Object.values(SWITCHES)) {
  box.checked = !box.disabled && sessionStorage.getItem(box.id) === "true";
  box.addEventListener("change", () => {
    sessionStorage.setItem(box.id, box.checked);
    tryAgain();
  });
}
for (const { name, keys } of setup.board.drawing?.options.filter((option) => option.keys) ?? []) {
  const line = byId("option-keys");
  if (!line.textContent) line.append("Where the focus is, ");
  [...keys.toUpperCase()].forEach((key, at) => line.append(at ? " or " : "", htmlElement(line, "kbd", key)));
  line.append(` plays ${name}. `);
}
if (sessionStorage.getItem("problem")) page.problem = { text: sessionStorage.getItem("problem") };
sessionStorage.removeItem("problem");
refresh();
