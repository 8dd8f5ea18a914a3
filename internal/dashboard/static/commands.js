// The servers' prompts as slash commands. A chosen one is put in the message, to be read before it is sent.

import { explain, find, load, on, report, request } from "./dom.js";
import { openDialog } from "./forms.js";

const prompt = find("#prompt", HTMLTextAreaElement);
const menu = find("#commands", HTMLElement);

/** @returns {HTMLElement[]} */
const options = () => [...menu.querySelectorAll("div")].filter((option) => option.role === "option");

/** @param {HTMLElement | undefined} chosen */
function select(chosen) {
  for (const option of options()) option.ariaSelected = String(option === chosen);
  if (chosen) prompt.setAttribute("aria-activedescendant", chosen.id);
  else prompt.removeAttribute("aria-activedescendant");
  chosen?.scrollIntoView({ block: "nearest" });
}

function close() {
  menu.hidden = true;
  select(undefined);
}

async function refresh() {
  if (!/^\/\S*$/.test(prompt.value)) return close();
  if (menu.hidden) {
    menu.hidden = false;
    menu.replaceChildren(Object.assign(document.createElement("p"), { className: "loading", textContent: "Asking the servers…" }));
    menu.replaceChildren(await load("/api/prompts").catch(explain));
  }
  const typed = prompt.value.slice(1).toLowerCase();
  for (const option of options()) option.hidden = !`${option.dataset.server}:${option.dataset.prompt}`.toLowerCase().includes(typed);
  const first = options().find((option) => !option.hidden);
  menu.querySelector("[role=listbox]")?.toggleAttribute("hidden", !first);
  select(menu.hidden ? undefined : first);
}

/** @param {string} text */
function fill(text) {
  prompt.value = text;
  prompt.focus();
  prompt.dispatchEvent(new Event("input", { bubbles: true }));
}

/** @param {HTMLElement} option */
async function choose({ dataset }) {
  const query = new URLSearchParams({ server: dataset.server ?? "", prompt: dataset.prompt ?? "" });
  close();
  if ("asks" in dataset) return openDialog(`/api/prompts/form?${query}`);
  fill((await (await request(`/api/prompts?${query}`, { method: "POST" })).json()).value ?? "");
}

/**
 * @param {KeyboardEvent} event A key in the message.
 * @returns {boolean} Whether it was meant for the menu.
 */
export function takesKey({ key }) {
  if (menu.hidden) return false;
  const shown = options().filter((option) => !option.hidden);
  const at = shown.findIndex((option) => option.ariaSelected === "true");
  if (key === "Escape") close();
  else if (at < 0) return key === "Enter" && menu.querySelector(".loading") !== null;
  else if (key === "ArrowDown" || key === "ArrowUp") select(shown.at((at + (key === "ArrowUp" ? -1 : 1)) % shown.length));
  else if (key === "Enter" || key === "Tab") choose(shown[at]).catch(report);
  else return false;
  return true;
}

prompt.addEventListener("input", refresh);
prompt.addEventListener("blur", close);
menu.addEventListener("mousedown", (event) => event.preventDefault()); // the message keeps the focus
on("click", "#commands [role=option]", (option) => void choose(option).catch(report));
document.addEventListener("perch:done", (event) => {
  if (event instanceof CustomEvent && event.target instanceof Element && event.target.matches("#prompt-form")) fill(event.detail);
});
