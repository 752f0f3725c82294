// Screen 5: the verdict, the record and the diagnostics.

import { ask, find, make, onPress, request } from "./common.js";

const KINDS = { failed: "bad", ok: "good", unused: "quiet" };

export let isClosed = false;
let unitName;

function finding({ name, verdict, text, remedy }) {
  return make("p", {}, make("b", { class: KINDS[verdict] }, `${name}: `), text, remedy ? `\n${remedy}` : "");
}

async function download(path, ending) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  make("a", { href, download: `${unitName} ${path}.${ending}` }).click();
}

// An earlier verdict may no longer hold, so it is cleared when this screen opens.
export const open = () => find("findings").replaceChildren();
export const show = (state) => (unitName = state.name ?? "pedcue");

onPress(find("check"), async () => {
  open();
  const date = new Date().toLocaleString("sv-SE", { timeZoneName: "short" }); // Swedish puts the year first
  const { has_passed, findings } = await ask("verdict", { date });
  const those = (verdict) => findings.filter((each) => each.verdict === verdict).map(finding);
  const summary = `${those("ok").length} checks passed, and ${those("unused").length} do not apply`;
  find("findings").append(
    make("h2", { class: has_passed ? "good" : "bad" }, make("span", {}, has_passed ? "Passed" : "Not passed")),
    ...those("failed"),
    make("details", {}, make("summary", {}, summary), ...those("ok"), ...those("unused")),
  );
});
onPress(find("record"), () => download("record", "html"));
onPress(find("diagnostics"), () => download("diagnostics", "json"));
onPress(find("close"), async () => {
  await ask("close", {});
  isClosed = true;
});
