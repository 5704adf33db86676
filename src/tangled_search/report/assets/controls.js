// How buttons behave in the reports and on the play page.
"use strict";

// A button that is really disabled drops the focus, and a person at the keyboard then loses their place.
const setEnabled = (button, isEnabled) => button.setAttribute("aria-disabled", !isEnabled);

// A double click or a held key works a control once. The exceptions are inside `data-repeats`: they only step through
// a game or zoom, which people do by clicking quickly.
function refuseRepeat(event, isRepeat) {
  const control = event.target.closest("button, label, input, summary, a");
  if (control?.ariaDisabled === "true" || (control && isRepeat && !control.closest("[data-repeats]"))) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

document.addEventListener("click", (event) => refuseRepeat(event, event.detail > 1), true);
document.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && refuseRepeat(event, event.repeat), true);
