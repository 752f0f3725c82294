// Screen 1: each camera's live picture, and the ground from above.

import { find, make, request } from "./common.js";
import { drawPlan } from "./plan.js";

const TROUBLES = {
  no_camera: "it is not found. With the power off, check its cable",
  black: "its picture is black. Take the cap off",
  covered: "something covers the lens",
  misaimed: "it is turned, or points at the bonnet or the sky",
  obstructed: "something hides the path",
  blind_zone: "an adult at the bumper could be unseen. Tilt it down",
  uncalibrated: "it is not measured yet",
};

function setPicture(image, blob) {
  URL.revokeObjectURL(image.src);
  if (blob) image.src = URL.createObjectURL(blob);
  else image.removeAttribute("src");
}

// Clears the pictures when the unit stops answering, so that none is taken for a live one.
export function blank() {
  for (const image of find("pictures").querySelectorAll("img")) setPicture(image, null);
  for (const plan of document.querySelectorAll(".plan")) plan.replaceChildren();
}

export async function show(state) {
  for (const { name, reasons } of state.cameras) {
    const id = `camera-${name}`;
    if (!find(id)) find("pictures").append(make("figure", { id }, make("img", { alt: "No picture" }), make("figcaption")));
    const [image, caption] = find(id).children;
    const troubles = reasons.map((reason) => TROUBLES[reason] ?? reason.replaceAll("_", " "));
    caption.textContent = `The ${name} camera: ${troubles.join("; ") || "working"}`;
    caption.className = troubles.length ? "bad" : "";
    setPicture(image, await request(`picture/${name}`).then((reply) => reply.blob(), () => null));
  }
  await drawPlan(find("look-plan"), state);
}
