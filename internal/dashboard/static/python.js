// The Python page: typing a cell, and keeping the latest in view.

import { find } from "./dom.js";
import { followEnd } from "./scroll.js";

const cells = find("#cells", HTMLElement);
const form = find("#cell-form", HTMLFormElement);
const code = find("#code", HTMLTextAreaElement);
const goToEnd = followEnd(find("#scroller", HTMLElement), find("#sheet", HTMLElement));

/** As many as the session itself remembers. */
const keptCells = 200;
/** How many cells back the arrow keys have gone. */
let recalled = 0;

/**
 * @param {number} step
 * @returns {boolean} Whether there was a cell to go to.
 */
function recall(step) {
  const earlier = ["", ...[...cells.querySelectorAll(".code code")].map((cell) => cell.textContent ?? "").reverse()];
  if (code.value !== earlier[recalled] || earlier[recalled + step] === undefined) return false;
  recalled += step;
  code.value = earlier[recalled];
  return true;
}

/** Begins a line as deep as this one, or deeper after a colon. */
function breakLine() {
  const line = code.value.slice(0, code.selectionStart).split("\n").at(-1) ?? "";
  const indent = line.slice(0, line.length - line.trimStart().length) + (line.trimEnd().endsWith(":") ? "    " : "");
  document.execCommand("insertText", false, `\n${indent}`); // No other way of inserting text can be undone.
}

code.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "Enter" && (event.shiftKey || event.ctrlKey || event.metaKey)) form.requestSubmit();
  else if (event.key === "Enter") breakLine();
  else if (!(event.key === "ArrowUp" && recall(1)) && !(event.key === "ArrowDown" && recall(-1))) return;
  event.preventDefault();
});
code.addEventListener("input", () => (recalled = 0));
form.addEventListener("perch:done", () => {
  recalled = 0;
  goToEnd(true);
  code.focus();
});
document.addEventListener("perch:updated", () => {
  while (cells.children.length > keptCells) cells.firstElementChild?.remove();
});
