// Switches between the tabs, and keeps polling the unit's state for the screen that is open.

import { ask, find, pause, sentence } from "./common.js";
import * as look from "./look.js";
import * as measure from "./measure.js";
import * as verdict from "./verdict.js";
import * as walk from "./walk.js";
import * as wire from "./wire.js";

const screens = { look, measure, wire, walk, verdict };
const tabs = document.querySelectorAll("nav button");
let current, isOpened;

function choose(name) {
  [current, isOpened] = [name, false];
  for (const tab of tabs) {
    find(tab.dataset.tab).hidden = tab.dataset.tab !== name;
    tab.toggleAttribute("aria-current", tab.dataset.tab === name);
  }
  find("toast").hidden = true;
  scrollTo(0, 0);
}

function showHeader(cue, banner) {
  Object.assign(find("cue"), { textContent: `cue: ${cue}`, className: `chip ${cue}` });
  Object.assign(find("banner"), { textContent: banner && sentence(banner), hidden: !banner });
  document.body.classList.toggle("locked", Boolean(banner));
}

async function refresh() {
  try {
    const state = await ask("state");
    find("name").textContent = (state.name ?? "pedcue") + (state.has_passed ? " \u2713 passed" : "");
    showHeader(state.message.cue, state.is_moving ? "the vehicle is moving, so nothing can be changed" : "");
    const name = current;
    if (!isOpened) {
      await screens[name].open?.();
      isOpened = name === current;
    }
    await screens[name].show?.(state);
  } catch (error) {
    showHeader("unknown", error.message);
    look.blank();
  }
}

for (const tab of tabs) tab.onclick = () => choose(tab.dataset.tab);
find("toast").onclick = () => (find("toast").hidden = true);
onhashchange = () => location.reload();
choose("look");
// A hidden page sends no requests, so the unit closes it after its idle time.
while (!verdict.isClosed) {
  if (!document.hidden) await refresh();
  await pause(current === "look" ? 150 : 500);
}
showHeader("unknown", "the page is closed");
