// A report's game viewer. It follows board.js and report.js.
const RESULT_NAMES = { 1: "a win", 0: "a draw", "-1": "a loss" };

function startViewer(pools) {
  let pool, drawing, game, ply;
  const nameOf = (value) => RESULT_NAMES[value] ?? `${(50 + 50 * value).toFixed(1)}% to win`;
  const playerAt = (played, index) => played.players[played.movers[index]];

  function outcome({ result }) {
    if (!Number.isInteger(result)) return `${pool.seats[0]} has ${nameOf(result)}`;
    return result === 0 ? "a draw" : `${pool.seats[result > 0 ? 0 : 1]} won`;
  }

  function choosePool() {
    pool = pools[byId("pool").value];
    byId("board").replaceChildren();
    drawing = pool.board && drawBoard(byId("board"), pool.board);
    [byId("drawn").hidden, byId("picture").hidden] = [!drawing, Boolean(drawing)];
    const agents = pool.agents.map((name, index) => new Option(name, index));
    byId("agent").replaceChildren(new Option("any agent", ""), ...agents);
    const [shown, total] = [pool.games.length, pool.total].map((count) => count.toLocaleString("en"));
    byId("sample").textContent =
      (shown === total ? `All ${total} games.` : `${shown} of ${total} games: the first openings of each pairing.`) +
      (pool.solved ? " A question mark is an error." : " Errors are not marked, since no exact solution is at hand.") +
      " Random opening moves are in italics. The arrow keys step through a game.";
    listGames();
  }

  function isWanted(played) {
    const agent = byId("agent").value === "" ? null : Number(byId("agent").value);
    const seats = [0, 1].filter((seat) => agent === null || played.players[seat] === agent);
    const wanted = {
      all: () => true,
      errors: (seat) => Object.keys(played.errors).some((index) => Number(played.movers[index]) === seat),
      won: (seat) => (1 - 2 * seat) * played.result > 0,
      lost: (seat) => (1 - 2 * seat) * played.result < 0,
      drawn: () => played.result === 0,
    };
    return seats.some(wanted[byId("kind").value]);
  }

  function listGames() {
    const options = pool.games.flatMap((played, index) => {
      const sides = played.players.map((player) => pool.agents[player]).join(" against ");
      return isWanted(played) ? [new Option(`Opening ${played.opening}: ${sides}, ${outcome(played)}`, index)] : [];
    });
    byId("game").replaceChildren(...(options.length ? options : [new Option("no such game", "")]));
    byId("replay").hidden = !options.length;
    if (options.length) chooseGame();
  }

  function chooseGame() {
    game = pool.games[byId("game").value];
    byId("players").textContent = pool.seats.map((seat, index) => `${seat}: ${pool.agents[game.players[index]]}`).join("\n");
    byId("moves").replaceChildren();
    game.moves.forEach((move, index) => {
      const kind = index in game.errors ? "error" : index < game.random ? "random" : "";
      const text = `${index + 1}. ${pool.moveNames[move]}${kind === "error" ? " ?" : ""}`;
      htmlElement(htmlElement(byId("moves"), "li"), "button", text, kind).onclick = () => goTo(index + 1);
    });
    goTo(game.random);
  }

  function comment() {
    if (ply === 0) return "The first position.";
    const index = ply - 1;
    const mover = index < game.random ? "The opening" : pool.agents[playerAt(game, index)];
    let text = `${mover} played ${pool.moveNames[game.moves[index]]} for ${pool.seats[game.movers[index]]}.`;
    if (index in game.errors) {
      const [before, after, better] = game.errors[index];
      text += ` This error turns ${nameOf(before)} into ${nameOf(after)}.`;
      text += ` Better: ${better.map((move) => pool.moveNames[move]).join(", ")}.`;
    }
    if (ply === game.moves.length && game.resigned) return `${text} The end: ${outcome(game)}, by resignation.`;
    return ply < game.moves.length ? text : `${text} The end: ${outcome(game)}, score ${signed(game.score, 4)}.`;
  }

  function goTo(wanted) {
    ply = Math.max(0, Math.min(wanted, game.moves.length));
    const moves = game.moves.slice(0, ply);
    if (drawing) drawing.show({ ...positionAfter(pool.board, moves), errors: moves.filter((_, at) => at in game.errors) });
    else byId("picture").textContent = game.pictures[ply];
    const buttons = byId("moves").querySelectorAll("button");
    buttons.forEach((button, index) => button.setAttribute("aria-current", index === ply - 1));
    byId("moves").scrollTop = (buttons[ply - 1]?.offsetTop ?? 0) - byId("moves").clientHeight / 2;
    byId("comment").textContent = comment();
  }

  const steps = { first: -Infinity, back: -1, next: 1, last: Infinity };
  for (const [id, step] of Object.entries(steps)) byId(id).onclick = () => goTo(ply + step);
  byId("viewer").onkeydown = (event) => {
    const id = { Home: "first", ArrowLeft: "back", ArrowRight: "next", End: "last" }[event.key];
    if (!id || event.altKey || event.metaKey) return;
    event.preventDefault();
    goTo(ply + steps[id]);
  };
  byId("pool").replaceChildren(...pools.map(({ title }, index) => new Option(title, index)));
  byId("pool").onchange = choosePool;
  byId("agent").onchange = byId("kind").onchange = listGames;
  byId("game").onchange = chooseGame;
  choosePool();
}

if (byId("pools")) startViewer(JSON.parse(byId("pools").textContent));
