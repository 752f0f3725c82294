// Screen 4: the walk test.

import { ask, find, make, onPress } from "./common.js";
import { drawPlan } from "./plan.js";

let marks = [];

function mark({ where, text, is_visited, has_passed, has_failed }, index) {
  const button = make("button", { class: is_visited ? "changes" : "changes main" }, is_visited ? "Again" : "Here");
  onPress(button, async () => showResult(await ask("walk", { mark: index, stature: find("stature").value })));
  const result = make("div", { class: has_passed ? "good" : has_failed ? "bad" : "quiet" }, text);
  return make("li", { class: "row" }, make("div", {}, make("b", {}, `${index + 1}. `), where, result), button);
}

function angles([name, { pitch_deg, yaw_deg, roll_deg }]) {
  const turned = (deg, more, less) => `${Math.abs(deg).toFixed(1)}° ${deg < 0 ? less : more}`;
  const roll = roll_deg ? `, and leans ${turned(roll_deg, "right", "left")}` : "";
  return make("p", {}, `The ${name} camera looks ${turned(pitch_deg, "down", "up")} and ${turned(yaw_deg, "left", "right")}${roll}.`);
}

function showResult(result) {
  marks = result.marks;
  find("stature").value ||= result.stature_m ?? "";
  find("marks").replaceChildren(...marks.map(mark));
  find("angles").replaceChildren(
    ...result.troubles.map((trouble) => make("p", { class: "note" }, trouble)),
    ...Object.entries(result.angles).map(angles),
  );
  find("save-angles").hidden = !result.has_new_angles;
}

export const open = async () => showResult(await ask("walk"));
export const show = (state) => drawPlan(find("walk-plan"), state, marks);

onPress(find("save-angles"), async () => {
  showResult(await ask("angles", {}));
  return "saved, and in use";
});
