// Zooms and pans a board. The frame scrolls, so touch, the wheel and the keyboard's focus pan it with no help from here.
"use strict";

// `buttons` zoom in, zoom out and reset. Returns a function that fits a new board, given its width and height.
function makeZoomable(frame, [zoomIn, zoomOut, reset]) {
  const STEP = 1.5;
  const DRAG_PIXELS = 6; // A shorter movement of the mouse is a click.
  let [zoom, maxZoom, drag] = [1, 1, null];

  // The point of the board under `anchor` stays there. The default is the middle of the frame.
  function zoomTo(wanted, anchor = null) {
    const [outer, before] = [frame, frame.firstElementChild].map((element) => element.getBoundingClientRect());
    const [x, y] = anchor ?? [outer.left + outer.width / 2, outer.top + outer.height / 2];
    zoom = Math.max(1, Math.min(wanted, maxZoom));
    frame.style.setProperty("--zoom", zoom);
    frame.classList.toggle("zoomed", zoom > 1);
    const after = frame.firstElementChild.getBoundingClientRect();
    frame.scrollBy(
      after.left + ((x - before.left) / before.width) * after.width - x,
      after.top + ((y - before.top) / before.height) * after.height - y,
    );
    setEnabled(zoomIn, zoom < maxZoom);
    for (const button of [zoomOut, reset]) setEnabled(button, zoom > 1);
  }

  zoomIn.addEventListener("click", () => zoomTo(zoom * STEP));
  zoomOut.addEventListener("click", () => zoomTo(zoom / STEP));
  reset.addEventListener("click", () => zoomTo(1));
  document.addEventListener("keydown", (event) => {
    const isForBrowser = event.ctrlKey || event.metaKey || event.altKey;
    const isInView = frame.offsetWidth && !document.querySelector("dialog[open]");
    if (!isForBrowser && isInView) ({ "+": zoomIn, "=": zoomIn, "-": zoomOut })[event.key]?.click();
  });
  frame.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return; // A pinch on a touchpad comes as the wheel with Ctrl.
    event.preventDefault();
    zoomTo(zoom * Math.exp(-Math.max(-40, Math.min(event.deltaY, 40)) / 100), [event.clientX, event.clientY]);
  }, { passive: false });

  frame.addEventListener("pointerdown", (event) => {
    const canDrag = event.pointerType === "mouse" && zoom > 1 && event.target !== frame;
    drag = canDrag ? { x: event.clientX, y: event.clientY, left: frame.scrollLeft, top: frame.scrollTop } : null;
  });
  frame.addEventListener("pointermove", (event) => {
    if (!drag || !event.buttons) return;
    const [across, down] = [event.clientX - drag.x, event.clientY - drag.y];
    if (!frame.hasPointerCapture(event.pointerId) && Math.hypot(across, down) < DRAG_PIXELS) return;
    frame.setPointerCapture(event.pointerId); // The click that ends the drag then goes to the frame, not to a cell.
    frame.scrollTo(drag.left - across, drag.top - down);
  });
  document.addEventListener("pointerup", () => (drag = null));

  return (width, height) => {
    frame.style.setProperty("--aspect", width / height);
    maxZoom = Math.max(STEP ** 2, width / 300); // Enough to draw a cell at about its full size on a phone.
    zoomTo(1);
  };
}
