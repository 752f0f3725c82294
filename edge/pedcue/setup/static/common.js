// What every screen uses: requests to the unit, and helpers that build elements. Text goes only
// into text nodes, so it is never read as HTML.

const key = decodeURIComponent(location.hash.slice(1));
const SVG_TAGS = ["svg", "image", "rect", "circle", "text"];

export const find = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((done) => setTimeout(done, ms));
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

export function make(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// On failure it throws the unit's message. The error's `mistakes` names any wrong fields.
export async function request(path, body) {
  const options = { headers: { Authorization: `Bearer ${key}` }, signal: AbortSignal.timeout(180000) };
  if (body !== undefined) Object.assign(options, { method: "POST", body: JSON.stringify(body) });
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("the unit does not answer. Join its Wi-Fi; if there is none, switch the unit off and on, or, once it has passed, hold its button for 5 s");
  });
  if (response.ok) return response;
  const { error, mistakes } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error ?? "mend the fields in red"), { mistakes });
}

export const ask = async (path, body) => (await request(path, body)).json();

let toastTimer;
export function toast(text, isBad = false) {
  Object.assign(find("toast"), { textContent: sentence(text), hidden: false, className: isBad ? "bad" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (find("toast").hidden = true), isBad ? 15000 : 4000);
}

// The button is busy while `work` runs. The text that `work` returns or throws goes in a toast.
export function onPress(button, work) {
  button.onclick = async () => {
    if (button.hasAttribute("aria-busy")) return;
    button.setAttribute("aria-busy", "true");
    find("toast").hidden = true;
    try {
      const said = await work();
      if (said) toast(said);
    } catch (error) {
      toast(error.message, true);
    }
    button.removeAttribute("aria-busy");
  };
  return button;
}
