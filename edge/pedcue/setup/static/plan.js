// The vehicle from above, pointing up, on the ground that its cameras show. One unit is a metre.

import { ask, make } from "./common.js";

let ground = {};

const dot = ([xM, yM], r, kind) => make("circle", { cx: -yM, cy: -xM, r, class: kind });

export async function drawPlan(holder, state, marks = []) {
  if (!state.cameras.every((camera) => camera.is_calibrated)) {
    const text = "The ground that no camera sees shows here once you have measured.";
    return holder.replaceChildren(make("p", { class: "note" }, text));
  }
  if (ground.geometry !== state.geometry) ground = { ...(await ask("plan")), geometry: state.geometry };
  const [[aheadM, behindM, asideM], [widthM, lengthM]] = [ground.reach_m, state.size_m];
  const area = { x: -asideM, y: -aheadM, width: 2 * asideM, height: aheadM + behindM };
  if (holder.firstChild?.dataset.geometry !== state.geometry) {
    const picture = { ...area, href: `data:image/png;base64,${ground.png}`, preserveAspectRatio: "none" };
    holder.replaceChildren(
      make(
        "svg",
        { viewBox: Object.values(area).join(" "), "data-geometry": state.geometry },
        make("image", picture),
        make("rect", { x: -widthM / 2, y: 0, width: widthM, height: lengthM, rx: 0.25, class: "vehicle" }),
        ...state.cameras.map((camera) => dot(camera.place_m, 0.15, "")),
      ),
      make("p", { class: "quiet" }, "Bright: a small child shows. Dim: only an adult does. Grey: no camera sees it. Dots are people."),
    );
  }
  const svg = holder.firstChild;
  for (const old of svg.querySelectorAll(".live")) old.remove();
  for (const [index, mark] of marks.entries()) {
    const kind = mark.has_passed ? "good" : mark.has_failed ? "bad" : "";
    svg.append(
      dot([mark.x_m, mark.y_m], 0.75, `live mark ${kind}`),
      make("text", { x: -mark.y_m, y: -mark.x_m, class: "live" }, String(index + 1)),
    );
  }
  for (const person of state.message.pedestrians.filter((each) => each.x_m !== null)) {
    svg.append(dot([person.x_m, person.y_m], 0.3, `live ${person.cue}`));
  }
}
