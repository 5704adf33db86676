// A report's game viewer. It follows board.js, and reads what report/played_games.py writes.
const RESULT_NAMES = { 1: "a win", 0: "a draw", "-1": "a loss" };
const ERROR_CHIP = ["?", "error"];
const UNCERTAIN_CHIP = ["?!", "error uncertain"];
const MENUS = ["pool", "agent", "kind", "game"]; // Each one's choices depend on those before it.
const REMEMBER_AFTER_MS = 200; // Browsers limit how often a page may write to its history.

function startViewer(pools) {
  let pool, board, seats, moveNames, game, ply, remembering;
  const nameOf = (value) => RESULT_NAMES[value] ?? `${(50 + 50 * value).toFixed(1)}% to win`;
  const chipOf = (error) => (error.uncertain ? UNCERTAIN_CHIP : ERROR_CHIP);
  const chosenAgent = () => (byId("agent").value === "" ? null : Number(byId("agent").value));

  // The plies at which the chosen agent erred, or at which anyone did.
  function errorsOf(played) {
    const agent = chosenAgent();
    return Object.keys(played.errors).map(Number).filter((index) => agent === null || played.players[played.movers[index]] === agent);
  }

  function outcome({ result }) {
    if (!Number.isInteger(result)) return `${seats[0]} has ${nameOf(result)}`;
    return result === 0 ? "a draw" : `${seats[result > 0 ? 0 : 1]} won`;
  }

  function legend() {
    const errors = pool.games.flatMap((played) => Object.values(played.errors));
    return [
      [{ chip: ERROR_CHIP }, errors.length && "an error"],
      [{ chip: UNCERTAIN_CHIP }, errors.some(({ uncertain }) => uncertain) && "an uncertain error"],
      [[{ ground: "hint" }, { chip: ["!", "accent better"] }], errors.length && "a better move"],
    ];
  }

  function choosePool() {
    pool = pools[byId("pool").value];
    ({ seats, moveNames } = pool.board);
    byId("replay").hidden = false; // The board can be fitted only while it is shown.
    board = new BoardView(pool.board, legend());
    const chosen = chosenAgent() === null ? null : byId("agent").selectedOptions[0].textContent;
    const agents = pool.agents.map((name, index) => new Option(name, index, false, name === chosen));
    byId("agent").replaceChildren(new Option("any agent", ""), ...agents);
    const [shown, total] = [pool.games.length, pool.total].map((count) => count.toLocaleString("en"));
    byId("sample").textContent =
      (shown === total ? `All ${total} games.` : `${shown} of ${total} games: the first openings of each pairing.`) +
      ` ${pool.aboutErrors} Random opening moves are in italics. The left and right arrow keys step through a game` +
      (board.drawing ? ", and + and − zoom." : ".");
    listGames();
  }

  // With no agent chosen, "won" and "lost" are from the first player's side.
  function isWanted(played) {
    const [agent, kind] = [chosenAgent(), byId("kind").value];
    if (kind === "errors") return errorsOf(played).length > 0;
    const wanted = {
      all: () => true,
      won: (seat) => (1 - 2 * seat) * played.result > 0,
      lost: (seat) => (1 - 2 * seat) * played.result < 0,
      drawn: () => played.result === 0,
    }[kind];
    if (agent === null) return wanted(0);
    return [0, 1].some((seat) => played.players[seat] === agent && wanted(seat));
  }

  function listGames() {
    ["won", "lost"].forEach((kind, seat) => {
      byId("kind").querySelector(`[value=${kind}]`).text = chosenAgent() === null ? `won by ${seats[seat]}` : kind;
    });
    const options = pool.games.flatMap((played, index) => {
      const sides = played.players.map((player) => pool.agents[player]).join(" against ");
      return isWanted(played) ? [new Option(`Opening ${played.opening}: ${sides}, ${outcome(played)}`, index)] : [];
    });
    byId("game").replaceChildren(...(options.length ? options : [new Option("no such game", "")]));
    byId("replay").hidden = !options.length;
    if (options.length) chooseGame();
    else remember();
  }

  function chooseGame() {
    game = pool.games[byId("game").value];
    for (const id of ["players", "moves"]) byId(id).replaceChildren();
    seats.forEach((seat, index) => {
      const item = htmlElement(byId("players"), "li");
      board.drawSeat(item, index);
      item.append(`${seat}: ${pool.agents[game.players[index]]}`);
    });
    game.moves.forEach((move, index) => {
      const [error, startsTurn] = [game.errors[index], index % board.turnParts === 0];
      const number = startsTurn ? `${index / board.turnParts + 1}. ` : "";
      const text = `${number}${moveNames[move]}${error ? ` ${chipOf(error)[0]}` : ""}`;
      const item = startsTurn ? htmlElement(byId("moves"), "li") : byId("moves").lastChild;
      htmlElement(item, "button", text, error ? "error" : index < game.random ? "random" : "").onclick = () => goTo(index + 1);
    });
    goTo(byId("kind").value === "errors" ? errorsOf(game)[0] + 1 : game.random);
  }

  function describeError({ before, after, better, uncertain }) {
    const change = `turns ${nameOf(before)} into ${nameOf(after)}`;
    const verdict = uncertain
      ? `This may be an error: by the judge's scores it ${change}. That is uncertain, because it rests on a fragile ` +
        "board, one whose winner the judge's own error could change."
      : `This error ${change}.`;
    return `${verdict} Better: ${better.map((move) => moveNames[move]).join(", ")}.`;
  }

  function comment() {
    const [index, sentences] = [ply - 1, []];
    if (ply === 0) sentences.push("The first position.");
    else {
      const mover = index < game.random ? "The opening" : pool.agents[game.players[game.movers[index]]];
      const turn = game.moves.slice(index - (index % board.turnParts), ply).map((move) => moveNames[move]).join("");
      sentences.push(`${mover} played ${turn} for ${seats[game.movers[index]]}.`);
    }
    if (index in game.errors) sentences.push(describeError(game.errors[index]));
    if (ply === game.moves.length) sentences.push("The end.", game.explanation.text);
    return sentences.join(" ");
  }

  // An earlier error keeps its chip for as long as no later move changes its cell.
  function markErrors() {
    const changedLater = new Set();
    for (let index = ply - 1; index >= 0; index--) {
      const [move, error] = [game.moves[index], game.errors[index]];
      const cell = board.cellsOf(move).at(-1);
      if (error && cell !== undefined && !changedLater.has(cell)) board.drawChip(move, cell, ...chipOf(error));
      game.changes[index].forEach((changed, at) => at % 2 || changedLater.add(changed));
    }
    const played = game.moves[ply - 1];
    for (const move of game.errors[ply - 1]?.better ?? []) {
      const cell = board.cellsOf(move).at(-1);
      board.markMove(move, ply - 1, "hint");
      const isUnderError = !board.optionOf(move) && cell === board.cellsOf(played).at(-1);
      if (cell !== undefined && !isUnderError) board.drawChip(move, cell, "!", "better");
    }
  }

  function goTo(wanted) {
    ply = Math.max(0, Math.min(wanted, game.moves.length));
    board.show(game, ply);
    if (board.drawing) markErrors();
    const buttons = byId("moves").querySelectorAll("button");
    buttons.forEach((button, index) => button.setAttribute("aria-current", index === ply - 1));
    byId("moves").scrollTop = (buttons[ply - 1]?.offsetTop ?? 0) - byId("moves").clientHeight / 2;
    byId("comment").textContent = comment();
    remember();
  }

  // The page's entry in the browser's history keeps the menus and the move, for Back, Forward and a reload.
  function remember() {
    clearTimeout(remembering);
    const menus = MENUS.map((id) => byId(id).value);
    remembering = setTimeout(() => history.replaceState({ menus, ply }, ""), REMEMBER_AFTER_MS);
  }

  // The report may have been written again since, so a choice may be gone.
  function restore(place) {
    for (const [index, menu] of MENUS.map(byId).entries()) {
      if (![...menu.options].some(({ value }) => value === place.menus[index])) return;
      menu.value = place.menus[index];
      menu.onchange();
    }
    if (!byId("replay").hidden) goTo(place.ply);
  }

  // The arrows work wherever the focus is, except in something that they would scroll. Home and End scroll the page
  // unless the focus is in the viewer.
  function stepByKey(event) {
    const id = { Home: "first", ArrowLeft: "back", ArrowRight: "next", End: "last" }[event.key];
    if (!id || event.altKey || event.metaKey || byId("replay").hidden) return;
    const scrolls = event.target !== document.body && event.target.scrollWidth > event.target.clientWidth;
    if (!byId("viewer").contains(event.target) && (scrolls || !event.key.startsWith("Arrow"))) return;
    event.preventDefault();
    goTo(ply + steps[id]);
  }

  const steps = { first: -Infinity, back: -1, next: 1, last: Infinity };
  for (const [id, step] of Object.entries(steps)) byId(id).onclick = () => goTo(ply + step);
  document.addEventListener("keydown", stepByKey);
  byId("pool").replaceChildren(...pools.map(({ title }, index) => new Option(title, index)));
  byId("pool").onchange = choosePool;
  byId("agent").onchange = byId("kind").onchange = listGames;
  byId("game").onchange = () => byId("game").value && chooseGame();
  choosePool();
  if (history.state) restore(history.state);
}

if (byId("pools")) startViewer(JSON.parse(byId("pools").textContent));
