// The chat page. The daemon renders every block; this puts them in place.

import { request, updates } from "./api.js";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

const scroller = element("scroller", HTMLElement);
const transcript = element("transcript", HTMLElement);
const sidebar = element("sidebar", HTMLElement);
const problem = element("problem", HTMLElement);
const working = element("working", HTMLElement);
const composer = element("composer", HTMLFormElement);
const prompt = element("prompt", HTMLTextAreaElement);
const send = element("send", HTMLButtonElement);
const stop = element("stop", HTMLButtonElement);
const menu = element("menu", HTMLButtonElement);

let chat = document.body.dataset.chat ?? "";
let sidebarHTML = "";

/** @param {unknown} error */
function report(error) {
  problem.textContent = error instanceof Error ? error.message : String(error);
  problem.hidden = false;
}

/** @param {boolean} busy */
function setBusy(busy) {
  send.hidden = busy;
  stop.hidden = working.hidden = !busy;
  transcript.ariaBusy = String(busy);
}

/**
 * Draws a block, keeping a folded part as the reader left it.
 * @param {number} index
 * @param {string} html
 */
function draw(index, html) {
  const following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  const slot = transcript.children[index] ?? transcript.appendChild(document.createElement("div"));
  const wasOpen = slot.querySelector(".reasoning[open]") !== null;
  slot.innerHTML = html;
  if (wasOpen) slot.querySelector("details")?.setAttribute("open", "");
  if (following) scroller.scrollTop = scroller.scrollHeight;
}

/**
 * Draws the blocks of a stream after those on the page.
 * @param {Promise<Response>} pending
 * @param {() => void} [accepted] Called once the daemon has taken the request.
 */
async function follow(pending, accepted) {
  const first = transcript.children.length;
  problem.hidden = true;
  setBusy(true);
  try {
    const response = await pending;
    accepted?.();
    for await (const update of updates(response)) {
      draw(first + update.index, update.html);
      if (chat !== update.chat) {
        chat = update.chat;
        history.replaceState(null, "", `/chats/${chat}`);
        void refreshSidebar();
      }
    }
  } catch (error) {
    report(error);
  }
  setBusy(false);
  void refreshSidebar();
}

async function refreshSidebar() {
  if (document.hidden) return;
  const html = await request(`/api/sidebar?chat=${encodeURIComponent(chat)}`).then((r) => r.text(), () => sidebarHTML);
  if (html !== sidebarHTML && !sidebar.contains(document.activeElement)) sidebar.innerHTML = sidebarHTML = html;
}

function fitPrompt() {
  prompt.style.height = "auto";
  prompt.style.height = `${prompt.scrollHeight}px`;
}

/**
 * @param {HTMLFormElement} form A call's approval.
 * @param {string} choice "once", "always" or "deny".
 */
function decide(form, choice) {
  const reason = new FormData(form).get("reason");
  const decision = { call: form.dataset.call, allow: choice !== "deny", always: choice === "always", reason };
  request(`/api/chats/${chat}/decision`, decision).then(() => prompt.focus(), report);
}

composer.addEventListener("submit", (event) => {
  event.preventDefault();
  if (send.hidden || !prompt.value.trim()) return;
  // The text stays in the box until the daemon has saved it.
  void follow(request("/api/turns", { chat, prompt: prompt.value }), () => {
    document.getElementById("welcome")?.remove();
    prompt.value = "";
    fitPrompt();
    scroller.scrollTop = scroller.scrollHeight;
  });
});

prompt.addEventListener("input", fitPrompt);
prompt.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    composer.requestSubmit();
  }
});

stop.addEventListener("click", () => {
  if (chat) request(`/api/chats/${chat}/stop`, {}).catch(report);
});

transcript.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.type === "button" && target.form) decide(target.form, target.value);
});
// Enter in the box for a reason denies; it never allows.
transcript.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) decide(event.target, "deny");
});

menu.addEventListener("click", () => {
  menu.ariaExpanded = String(menu.ariaExpanded !== "true");
});

setInterval(refreshSidebar, 3000);
if (chat) void follow(request(`/api/chats/${encodeURIComponent(chat)}`));
