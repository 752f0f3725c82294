// Screen 2: the form. At each pause in the typing, the unit checks it like a settings file.

import { ask, find, make, onPress, sentence } from "./common.js";

const form = find("form");
const controls = () => [...form.querySelectorAll("input, select")];
const typed = () => Object.fromEntries(controls().map((each) => [each.name, each.value]));
let saved = {};
let timer;
let checks = 0;

function row({ name, label, unit, choices, is_signed }) {
  const options = [["", "Choose"], ...Object.entries(choices ?? {})].map(([value, text]) => make("option", { value }, text));
  // A phone's number pad may have no minus sign.
  const inputmode = unit && !is_signed ? "decimal" : "text";
  const control = choices ? make("select", { name }, ...options) : make("input", { name, inputmode, maxlength: 64 });
  const entry = unit ? make("span", { class: "entry" }, control, ` ${unit}`) : control;
  return make("label", {}, make("span", {}, label), entry, make("span", { class: "mistake", role: "alert" }));
}

function group([title, fields]) {
  const rare = fields.filter((field) => field.is_rare).map(row);
  return make(
    "fieldset",
    {},
    make("legend", {}, title),
    ...fields.filter((field) => !field.is_rare).map(row),
    rare.length ? make("details", {}, make("summary", {}, "More"), ...rare) : "",
  );
}

function showMistakes(mistakes = {}) {
  for (const control of controls()) {
    const mistake = mistakes[control.name] ?? "";
    control.setAttribute("aria-invalid", Boolean(mistake));
    control.closest("label").querySelector(".mistake").textContent = mistake;
    if (mistake) control.closest("details")?.setAttribute("open", "");
  }
}

function showChoices() {
  for (const select of form.querySelectorAll("select")) {
    select.classList.toggle("empty", !select.value);
    if (!select.name.endsWith(".lens")) continue;
    const angle = form.elements[select.name.replace(/lens$/, "hfov_deg")];
    angle.closest("label").hidden = !["standard", "fisheye"].includes(select.value);
    if (angle.closest("label").hidden) angle.value = "";
  }
}

function showInUse(values) {
  for (const control of controls().filter((each) => !each.value)) {
    const value = values[control.name];
    const option = [...(control.options ?? [])].find((each) => each.value && each.value === value);
    if (control.options) control.options[0].textContent = option?.textContent ?? (value || "Choose");
    else control.placeholder = value;
  }
}

async function check() {
  const turn = ++checks;
  const result = await ask("form/check", typed()).catch((error) => ({
    mistakes: error.mistakes,
    advice: error.mistakes ? "" : error.message,
  }));
  if (turn !== checks) return;
  showMistakes(result.mistakes);
  if (result.in_use) showInUse(result.in_use);
  Object.assign(find("advice"), { textContent: result.advice && sentence(result.advice), hidden: !result.advice });
}

// Loads the saved values. Unsaved typing is kept, unless `afresh`.
export async function open(afresh = false) {
  const unsaved = Object.entries(typed()).filter(([name, value]) => !afresh && value !== saved[name]);
  const reply = await ask("form");
  saved = reply.typed;
  if (!controls().length) form.append(...Object.entries(reply.groups).map(group));
  for (const [name, value] of [...Object.entries(saved), ...unsaved]) form.elements[name].value = value;
  showChoices();
  await check();
}

export function show(state) {
  find("undo").disabled = !state.can_undo;
}

form.onsubmit = (event) => event.preventDefault();
form.oninput = form.onchange = () => {
  showChoices();
  clearTimeout(timer);
  timer = setTimeout(check, 400);
};

onPress(find("save"), async () => {
  await ask("form", typed()).catch((error) => {
    showMistakes(error.mistakes);
    form.querySelector("[aria-invalid=true]")?.focus();
    throw error;
  });
  await open(true);
  return "saved, and in use";
});

onPress(find("undo"), async () => {
  await ask("undo", {});
  await open(true);
  return "the settings from before are in use";
});
