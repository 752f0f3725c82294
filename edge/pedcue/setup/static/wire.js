// Screen 3: each input with its live value, and a button for each part of the alert.

import { ask, find, make, onPress } from "./common.js";

const onOff = (value) => (value ? "on" : "off");
const SIGNALS = {
  speed_mps: ["Speed", (value) => `${(3.6 * value).toFixed(1)} km/h`],
  yaw_rate_dps: ["Turning left", (value) => `${value.toFixed(1)}°/s`],
  course_deg: ["Course", (value) => `${value.toFixed(0)}°`],
  reverse: ["Reverse gear", onOff],
  indicator_left: ["Left indicator", onOff],
  indicator_right: ["Right indicator", onOff],
};
const PARTS = {
  left: "Left amber lamp",
  right: "Right amber lamp",
  close: "Close lamp",
  behind: "Behind lamp",
  ready: "Green lamp",
  unknown: "Blue lamp",
  buzzer: "Buzzer",
};

const row = (title, value, kind) => make("div", { class: "row" }, make("span", {}, title), make("b", { class: kind }, value));

function input({ name, problem, signals, dropped }) {
  const trouble = problem ?? (signals.some((each) => each.state !== "stale") ? "" : "nothing is arriving");
  return [
    make("p", { class: trouble ? "bad" : "good" }, make("b", {}, name), `: ${trouble || "arriving"}`),
    ...signals.map((signal) => {
      const [title, format] = SIGNALS[signal.name];
      return signal.state === "stale" ? row(title, "silent", "bad") : row(title, format(signal.value), "");
    }),
    ...Object.entries(dropped).map(([cause, count]) => make("p", { class: "quiet" }, `Dropped ${count}: ${cause}`)),
  ];
}

function output([name, isConfirmed]) {
  const box = make("input", { type: "checkbox", id: `works-${name}` });
  box.checked = isConfirmed;
  onPress(box, async () => {
    const works = box.checked;
    await ask("output", { name, works }).catch((error) => {
      box.checked = !works;
      throw error;
    });
  });
  if (name === "none") return make("div", { class: "row" }, make("label", {}, box, "No lamps are wired"));
  const button = make("button", { class: "changes", id: `try-${name}` }, PARTS[name]);
  onPress(button, async () => void (await ask("output", { name })));
  return make("div", { class: "row output" }, button, make("label", {}, box, "Works"));
}

export function show(state) {
  const none = make("p", {}, "None is set, so the speed comes from the picture.");
  find("inputs").replaceChildren(...(state.inputs.length ? state.inputs.flatMap(input) : [none]));
  const links = Object.entries(state.links).map(([name, health]) =>
    make("p", { class: health === "working" ? "good" : "bad" }, make("b", {}, name), `: ${health}`),
  );
  find("links").replaceChildren(...(links.length ? links : [make("p", { class: "bad" }, "None is set, so the cues reach nobody.")]));

  const [outputs, isOff] = [Object.entries(state.outputs), "none" in state.outputs];
  find("alert").hidden = !isOff;
  find("alert").disabled = find("bitrate").disabled = !state.is_live;
  find("not-live").hidden = state.is_live;
  if (!find(`works-${outputs[0][0]}`)) {
    const hint = isOff ? "" : make("p", {}, "Each button turns its part on for 2 s. Tick those that work.");
    find("outputs").replaceChildren(hint, ...outputs.map(output), make("div", { id: "presses" }));
  }
  find("presses").replaceChildren(isOff ? "" : row("Presses of the mute button", String(state.button_presses), ""));
}

onPress(find("alert"), async () => void (await ask("alert", {})));
onPress(find("bitrate"), async () => (await ask("bitrate", {})).text);
