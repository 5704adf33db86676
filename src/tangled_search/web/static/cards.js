// The text of the play page: whose turn it is, the values of the moves, the judges' rulings and the record.
// `page` is the page's state, which play.js holds.
"use strict";

const INSIGHT_TITLE = "What each move is worth to you";
const RESULT_LETTERS = { 1: "W", 0: "D", "-1": "L" };

const exactValue = (page, move) => page.insight.exact?.[page.moveNames[move]];
const agentValue = (page, move) => page.insight.opinion?.move_values[page.moveNames[move]];
const suggestedMove = (page) => page.view.legal.find((move) => page.moveNames[move] === page.insight.opinion?.move);
const formatExact = (value) => (value === undefined ? "" : RESULT_LETTERS[value] ?? signed(value));
const formatEstimate = (value) => (value === undefined ? "" : signed(value));
const valuesOf = (page, move) => `${formatEstimate(agentValue(page, move))} ${formatExact(exactValue(page, move))}`.trim();

// The names of the turns that begin at move number `first`. A turn may have several moves as its parts.
function turnsFrom({ view, board, moveNames }, first) {
  const turns = [];
  for (let ply = first; ply < view.moves.length; ply += board.turnParts) {
    turns.push(view.moves.slice(ply, ply + board.turnParts).map((move) => moveNames[move]).join(""));
  }
  return turns;
}

function showProblem({ problem }) {
  const text = problem?.text ?? "";
  if (byId("problem").textContent !== text) byId("problem").textContent = text; // A screen reader reads out each change.
  byId("problem").hidden = !problem;
  byId("retry").hidden = !problem?.canRetry;
}

function showStatus(page) {
  const { view, agent, seats } = page;
  let [seat, status, detail] = [view.movers.at(-1), `${agent} ${page.problem?.canRetry ? "has not moved" : "is thinking…"}`, `You are ${seats[view.seat]}.`];
  if (view.result) {
    [seat, status, detail] = [seats.indexOf(view.rulings[0].winner), view.result, view.explanation.text];
  } else if (view.legal.length) {
    const replies = turnsFrom(page, view.movers.slice(0, -1).lastIndexOf(view.seat) + 1);
    status = "Your move";
    if (replies.length) detail += ` ${agent} played ${replies.join(", ")}.`;
    detail += ` ${page.chosen.length ? "Now click where it goes." : view.prompt}`;
  }
  byId("status").replaceChildren();
  if (seat >= 0) page.board.drawSeat(byId("status"), seat);
  byId("status").append(status);
  byId("detail").textContent = detail;
  byId("record").hidden = !view.moves.length;
  byId("record").replaceChildren();
  turnsFrom(page, 0).forEach((turn, index) => htmlElement(byId("record"), "span", `${index + 1}. ${turn}`).after(" "));
}

function resetCard(id, title, shown) {
  const card = byId(id);
  card.hidden = !shown;
  card.replaceChildren();
  htmlElement(card, "h2", title);
  return card;
}

function addRow(table, texts, tag = "td") {
  const row = htmlElement(table, "tr");
  return texts.map((text) => htmlElement(row, tag, text));
}

const addTable = (card) => htmlElement(htmlElement(card, "div", "", "scroll"), "table");

function showInsight(page) {
  const { opinion, exact, isPending } = page.insight;
  const card = resetCard("insight", INSIGHT_TITLE, opinion || exact || isPending);
  if (isPending) htmlElement(card, "p", "Working out the values…", "soft");
  if (opinion) {
    const value = opinion.value === null ? "" : ` It values your position at ${signed(opinion.value)}, on a scale from −1 (a loss) to +1 (a win).`;
    htmlElement(card, "p", `${page.agent} would play ${opinion.move}.${value}`, "soft");
  }
  if (exact) {
    const meaning = Object.values(exact).every(Number.isInteger) ? "W you win, D a draw, L you lose" : "from −1 to +1";
    htmlElement(card, "p", `The exact value is your result with perfect play after the move: ${meaning}.`, "soft");
  }
  const valued = page.view.legal.filter((move) => valuesOf(page, move));
  const isInGrid = (move) => (page.board.optionOf(move)?.piece ?? null) !== null;
  addValueGrid(page, card, valued.filter(isInGrid));
  addValueList(page, card, valued.filter((move) => !isInGrid(move)));
}

// For moves that choose a piece from a menu: a row for each cell, and a column for each piece.
function addValueGrid(page, card, moves) {
  if (!moves.length) return;
  const { board } = page;
  const [table, suggested, rows] = [addTable(card), suggestedMove(page), new Map()];
  const options = board.drawing.options.filter(({ piece }) => piece !== null);
  const cellOf = (move) => board.drawing.cells[board.cellsOf(move).at(-1)];
  const headings = addRow(table, [cellOf(moves[0]).shape, ...options.map(({ name }) => name)], "th").slice(1);
  options.forEach(({ piece }, at) => headings[at].prepend(drawSample(headings[at], { piece: board.drawing.pieces[piece] })));
  for (const move of moves) {
    if (!rows.has(cellOf(move))) rows.set(cellOf(move), addRow(table, [cellOf(move).name, ...options.map(() => "·")]));
    const entry = rows.get(cellOf(move))[1 + options.indexOf(board.optionOf(move))];
    entry.textContent = valuesOf(page, move);
    entry.classList.toggle("hint", move === suggested);
  }
}

// For all other moves: a row for each, with the best first.
function addValueList(page, card, moves) {
  if (!moves.length) return;
  const [table, suggested] = [addTable(card), suggestedMove(page)];
  const columns = [["the agent's value", agentValue, formatEstimate], ["exact", exactValue, formatExact]]
    .filter(([, valueOf]) => moves.some((move) => valueOf(page, move) !== undefined));
  const lead = (valueOf, first, second) => (valueOf(page, second) ?? -2) - (valueOf(page, first) ?? -2);
  addRow(table, ["move", ...columns.map(([name]) => name)], "th");
  for (const move of moves.sort((a, b) => lead(exactValue, a, b) || lead(agentValue, a, b))) {
    const texts = columns.map(([, valueOf, format]) => format(valueOf(page, move)) || "·");
    for (const entry of addRow(table, [page.moveNames[move], ...texts])) entry.classList.toggle("hint", move === suggested);
  }
}

// Only for a game that an adjudicator decides. A ruling has an influence for each of the drawing's first cells.
function showRulings({ view: { rulings, aboutJudges }, board, seats }) {
  const card = resetCard("rulings", "What the judges say", aboutJudges);
  if (!aboutJudges) return;
  const table = addTable(card);
  addRow(table, ["", ...rulings.map(({ judge }) => judge)], "th");
  addRow(table, ["winner", ...rulings.map(({ winner }) => winner)]);
  addRow(table, [`${seats[0]}'s score`, ...rulings.map(({ score }) => signed(score, 4))]);
  const owned = board.drawing.seat_pieces.map((piece) => board.contents.indexOf(piece));
  for (const cell of new Set([...owned, ...rulings[0].influence.keys()])) {
    const values = rulings.map(({ influence }) => (influence[cell] === null ? "·" : signed(influence[cell], 3)));
    const [heading] = addRow(table, ["", ...values]);
    if (owned.includes(cell)) board.drawSeat(heading, owned.indexOf(cell));
    heading.append(`influence of ${board.drawing.cells[cell].name}`);
  }
  htmlElement(card, "p", aboutJudges, "soft");
}
