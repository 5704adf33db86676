// Turns clicks and keys into moves. A move is played by clicking its cells in order and then, if it has an option,
// choosing that from a menu. A move with no cells has a button.
"use strict";

const ARROW_KEYS = { ArrowRight: [1, 0], ArrowLeft: [-1, 0], ArrowDown: [0, 1], ArrowUp: [0, -1] };
const MENU_GAP = 18; // In pixels. The menu never opens under the pointer, where a second click would choose from it.
const SCREEN_MARGIN = 6;

// Whether the empty cells that can be played have dots. This holds for a whole game, so the prompts and the legend can
// rely on it. In a connection game every empty cell is open, and on a board that starts full every move is a capture.
const hasDots = ({ options, chain_meaning: chain, start, pieces }) =>
  !options.length && !chain && start.some((piece) => pieces[piece].figure === "none");

class MoveInput {
  // `play` takes a move. `takeBack` takes back the parts of an unfinished turn, and then calls its argument.
  constructor(page, { play, takeBack, redraw }) {
    Object.assign(this, { page, board: page.board, play, takeBack, redraw, menu: byId("picker") });
    [this.menuCell, this.clickedCell] = [null, null];
    document.addEventListener("click", (event) => this.onClick(event));
    document.addEventListener("focusin", (event) => this.menu.contains(event.target) || this.closeMenu());
    document.addEventListener("mousedown", (event) => {
      if (event.detail > 1 && event.target.closest(".cell")) event.preventDefault(); // The menu keeps the focus.
    });
    // The menu is fixed to the screen, so it has to be moved with its cell.
    document.addEventListener("scroll", () => this.menuCell !== null && this.placeMenu(), true);
    window.addEventListener("resize", () => this.menuCell !== null && this.placeMenu());
  }

  // The legal moves whose first cells are `cells`.
  movesThrough(cells) {
    return (this.page.view?.legal ?? []).filter((move) => cells.every((cell, at) => this.board.cellsOf(move)[at] === cell));
  }

  // A Map from each cell that can be clicked after `cells` to the moves that go through it.
  nextCells(cells = this.page.chosen) {
    const next = new Map();
    for (const move of this.movesThrough(cells)) {
      const cell = this.board.cellsOf(move)[cells.length];
      if (cell !== undefined) next.set(cell, [...(next.get(cell) ?? []), move]);
    }
    return next;
  }

  isMidTurn() {
    const { view } = this.page;
    return Boolean(view?.legal.length) && view.moves.length % this.board.turnParts > 0;
  }

  // Marks what can be clicked, on a board that has just been drawn.
  show() {
    const { page, board } = this;
    this.showButtons();
    if (!board.drawing) return;
    const [next, first, suggested] = [this.nextCells(), this.nextCells([]), suggestedMove(page)];
    board.cells.forEach((element, cell) => {
      element.setAttribute("role", next.has(cell) || first.has(cell) ? "button" : "img");
      element.setAttribute("tabindex", next.has(cell) ? 0 : -1);
    });
    board.highlight(page.chosen, "chosen");
    if (this.movesThrough(page.chosen).includes(suggested)) board.markMove(suggested, page.view.moves.length, "hint");
    for (const [cell, moves] of next) if (!board.optionOf(moves[0])) this.markOpenCell(cell, moves);
    for (const [cell, moves] of next) this.showExactValues(cell, moves);
  }

  // Where the focus goes when its control has gone: to the button that still plays `move`, or else to the moves, or to
  // the status while there are none.
  focusMoves(move) {
    const [cell] = this.nextCells().keys();
    const button = [...byId("buttons").children].find(({ dataset }) => dataset.move === move);
    (button ?? this.board.cells[cell] ?? byId(this.page.view?.legal.length ? "buttons" : "turn")).focus({ preventScroll: true });
  }

  markOpenCell(cell, moves) {
    const { page, board } = this;
    if (!board.isEmpty(cell)) board.drawMark(cell, page.chosen.length ? "capture" : "ring");
    else if (hasDots(board.drawing)) board.drawMark(cell, "dot");
    const route = page.chosen.length && page.view.routes[page.view.moves.length]?.[moves[0]];
    if (route) board.drawArrows([], route, "capture");
  }

  // A cell from which several moves go on shows the best of their values.
  showExactValues(cell, moves) {
    const { page, board } = this;
    const valued = moves.filter((move) => exactValue(page, move) !== undefined);
    const best = valued.toSorted((a, b) => exactValue(page, b) - exactValue(page, a)).slice(0, 1);
    for (const move of board.optionOf(moves[0]) ? valued : best) {
      const text = formatExact(exactValue(page, move));
      board.drawChip(move, cell, text, `is-${text}`);
    }
  }

  showButtons() {
    const [{ page }, row] = [this, byId("buttons")];
    row.replaceChildren();
    const suggested = suggestedMove(page);
    for (const move of page.view.legal.filter((each) => !this.board.cellsOf(each).length)) {
      this.addButton(row, move, page.moveNames[move]).classList.toggle("hint", move === suggested);
    }
  }

  addButton(parent, move, name) {
    const button = htmlElement(parent, "button", name);
    button.dataset.move = move;
    htmlElement(button, "span", valuesOf(this.page, move), "soft");
    return button;
  }

  // The second click of a double click is ignored, since the first may have changed what lies under the pointer.
  // A phone also counts quick taps on a piece and on its neighbour as a double click, but those are one move.
  onClick(event) {
    const [button, cell] = [event.target.closest("button[data-move]"), this.cellAt(event.target)];
    const isNextCell = cell !== null && this.clickedCell !== null && cell !== this.clickedCell;
    const continuesMove = isNextCell && (this.page.chosen.length || this.isMidTurn());
    this.clickedCell = cell;
    if (event.detail > 1 && cell !== null && !continuesMove) return;
    if (button) this.play(Number(button.dataset.move));
    else if (cell !== null) this.choose(cell, [event.clientX, event.clientY]);
    else if (!this.menu.contains(event.target)) this.closeMenu();
  }

  cellAt(element) {
    const cell = this.board.cells.indexOf(element.closest(".cell"));
    return cell < 0 ? null : cell;
  }

  // `pointer` is where the mouse is, if it made the choice.
  choose(cell, pointer = null) {
    const { page, board } = this;
    this.closeMenu();
    if (page.isChanging) return;
    const moves = this.nextCells().get(cell);
    if (!moves) return this.chooseAgain(cell);
    if (board.cellsOf(moves[0]).length > page.chosen.length + 1) this.setChosen([...page.chosen, cell]);
    else if (board.optionOf(moves[0])) this.openMenu(cell, moves, pointer);
    else this.play(moves[0]);
  }

  // A click on the chosen piece puts it down, and a click on another of the person's pieces picks that one up instead.
  chooseAgain(cell) {
    const { page, board } = this;
    if (page.chosen.length) {
      const isAnother = cell !== page.chosen[0] && this.nextCells([]).has(cell);
      this.setChosen(isAnother ? [cell] : []);
    } else if (this.isMidTurn() && board.contents[cell] === board.drawing.seat_pieces[page.view.seat]) {
      const isAnother = cell !== board.cellsOf(page.view.moves.at(-1)).at(-1);
      this.takeBack(() => isAnother && this.choose(cell));
    }
  }

  setChosen(cells) {
    this.page.chosen = cells;
    this.redraw();
  }

  openMenu(cell, moves, pointer) {
    const { board, menu } = this;
    menu.replaceChildren();
    for (const move of moves) {
      const { name, piece } = board.optionOf(move);
      const button = this.addButton(menu, move, name);
      button.setAttribute("role", "menuitem");
      if (piece !== null) button.prepend(drawSample(button, { piece: board.drawing.pieces[piece] }));
    }
    const [x, y] = this.centreOf(cell);
    [this.menuCell, this.menuOffset] = [cell, pointer ? [pointer[0] - x, pointer[1] - y] : [0, 0]];
    board.cells[cell].setAttribute("aria-expanded", true);
    menu.hidden = false;
    this.placeMenu();
    menu.firstChild.focus({ preventScroll: true });
  }

  centreOf(cell) {
    const box = this.board.cells[cell].getBoundingClientRect();
    return [box.left + box.width / 2, box.top + box.height / 2];
  }

  // Below the click if there is room, otherwise above it, and always on the screen.
  placeMenu() {
    const { offsetWidth: width, offsetHeight: height, style } = this.menu;
    const { clientWidth, clientHeight } = document.documentElement;
    const [x, y] = this.centreOf(this.menuCell).map((centre, axis) => centre + this.menuOffset[axis]);
    const top = y + MENU_GAP + height + SCREEN_MARGIN <= clientHeight ? y + MENU_GAP : y - MENU_GAP - height;
    const within = (start, room) => `${Math.max(SCREEN_MARGIN, Math.min(start, room - SCREEN_MARGIN))}px`;
    [style.left, style.top] = [within(x - width / 2, clientWidth - width), within(top, clientHeight - height)];
  }

  // The focus returns to the menu's cell, unless it has already gone elsewhere.
  closeMenu() {
    if (this.menuCell === null) return;
    const element = this.board.cells[this.menuCell];
    this.menuCell = null;
    element.removeAttribute("aria-expanded");
    if (this.menu.contains(document.activeElement)) element.focus({ preventScroll: true });
    this.menu.hidden = true;
  }

  // Returns whether the key was used.
  onKey({ key, repeat }) {
    const cell = this.menuCell ?? this.cellAt(document.activeElement);
    const keyed = this.nextCells().get(cell)?.find((move) => this.board.optionOf(move)?.keys.includes(key.toLowerCase()));
    if (key in ARROW_KEYS) return this.moveFocus(cell, ARROW_KEYS[key]);
    if (repeat) return key === " " && cell !== null; // A held key acts once, and must not go on to scroll the page.
    if (key === "Escape") this.cancel();
    else if (keyed !== undefined) this.play(keyed);
    else if ((key === "Enter" || key === " ") && cell !== null && this.menuCell === null) this.choose(cell);
    else return false;
    return true;
  }

  cancel() {
    if (this.menuCell !== null) this.closeMenu();
    else if (this.page.chosen.length) this.setChosen([]);
    else if (this.isMidTurn() && !this.page.isChanging) this.takeBack(() => {});
  }

  moveFocus(cell, [across, down]) {
    const open = [...this.nextCells().keys()];
    const buttons = [...(this.menuCell === null ? byId("buttons") : this.menu).children];
    const at = buttons.indexOf(document.activeElement);
    if (cell === null && at < 0 && down) return false; // Up and down still scroll the page.
    if (this.menuCell !== null || !open.length) buttons.at((at + across + down) % buttons.length)?.focus();
    else this.board.cells[cell === null ? open[0] : this.nearest(cell, open, [across, down])].focus();
    return true;
  }

  // The nearest of `cells` in a direction, where straying sideways counts double. If none lies that way, the nearest
  // of all is taken, which may be `from` itself.
  nearest(from, cells, [across, down]) {
    const [x, y] = middleOf(this.board.drawing.cells[from]);
    const ranked = cells.map((cell) => {
      const [toX, toY] = middleOf(this.board.drawing.cells[cell]);
      const [ahead, aside] = [(toX - x) * across + (toY - y) * down, (toX - x) * down + (toY - y) * across];
      return { cell, isBehind: ahead < 1, cost: Math.abs(ahead) + 2 * Math.abs(aside) };
    });
    return ranked.sort((a, b) => a.isBehind - b.isBehind || a.cost - b.cost)[0].cell;
  }
}
