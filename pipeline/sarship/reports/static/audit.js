// Decisions stay in the browser, by chip and by the label that it had, until they are saved.
const STORAGE = `sarship audit ${location.pathname} ${DATA.task}`;
const decisions = JSON.parse(localStorage.getItem(STORAGE) ?? "{}");
const keyOf = (suspect) => `${suspect.label} ${suspect.chip_id}`;
const decided = () => DATA.suspects.filter((suspect) => decisions[keyOf(suspect)]);
let place = Math.max(0, DATA.suspects.findIndex((suspect) => !decisions[keyOf(suspect)]));
let forWholeShip = false;

function figure(row, what) {
  const chip = DATA.chips[row];
  const bands = chip.pictures.map(([band, src]) =>
    element("span", { className: "thumbnail" }, element("img", { src, alt: `The ${band} radar image of ${what}` }), band));
  const caption = [chip.name, chip.size, `${Math.round(chip.span_m)} m across`].filter(Boolean).join("; ");
  return element("figure", {}, bands, element("figcaption", { style: "width: 0; min-width: 100%" }, caption));
}

const button = (text, key, onclick) => element("button", { onclick }, `${text} `, key && element("kbd", {}, key));

function draw() {
  const suspect = DATA.suspects[place], decision = decisions[keyOf(suspect)];
  const outcome = !decision ? "Not reviewed yet."
    : decision.label === DATA.exclude ? "You excluded it."
    : decision.label === suspect.label ? "You kept its label." : `You relabelled it ${decision.label}.`;
  const whole = element("input", { type: "checkbox", checked: forWholeShip, onchange: toggleShip });
  byId("suspect").replaceChildren(
    element("h2", {}, `Labelled ${suspect.label}; perhaps ${suspect.suggested}`),
    figure(suspect.row, `the suspect, labelled ${suspect.label}`),
    element("ul", {}, suspect.reasons.map((reason) => element("li", {}, reason))),
    element("p", { className: "quiet" }, `${suspect.chip_id}, in the ${suspect.split} split.`, suspect.mmsi && ` MMSI ${suspect.mmsi}.`),
    element("p", {}, element("b", {}, outcome), decision?.mmsi && " That holds for the whole ship."),
    element("p", {}, suspect.mmsi && element("label", {}, whole, `Decide for the whole ship (chips so far: ${suspect.ship_chips}) `, element("kbd", {}, "W"))),
    element("p", { className: "controls" }, button("Keep", "K", KEYS.k), button("Exclude", "X", KEYS.x), button("Undo", "U", KEYS.u)),
  );
  byId("classes").replaceChildren(...DATA.classes.map((name, i) =>
    element("div", { className: `choice ${decision?.label === name ? "chosen" : ""}` },
      button(`It is ${name}`, CLASS_KEYS[i], () => decide(name)),
      element("div", { className: "row" }, suspect.alike[name].map((row) => figure(row, `a similar ship, labelled ${name}`))))));
  byId("progress").textContent = `Suspect ${place + 1} of ${DATA.suspects.length}. Decided: ${decided().length}.`;
}

function go(step) {
  place = Math.min(Math.max(place + step, 0), DATA.suspects.length - 1);
  forWholeShip = false;
  draw();
}

function toggleShip() {
  forWholeShip = !forWholeShip;
  draw();
}

function decide(label) {
  const suspect = DATA.suspects[place];
  decisions[keyOf(suspect)] = label && { label, mmsi: forWholeShip ? suspect.mmsi : null };
  localStorage.setItem(STORAGE, JSON.stringify(decisions));
  go(label ? 1 : 0);
}

// On a suspect with no decision, this undoes the one before it.
function undo() {
  if (!decisions[keyOf(DATA.suspects[place])]) go(-1);
  decide(null);
}

function save() {
  const lines = decided().map((suspect) => {
    const { label, mmsi } = decisions[keyOf(suspect)];
    return [mmsi ? "" : suspect.cell, mmsi ?? "", label, DATA.task].join(",");
  });
  const href = downloadUrl([DATA.header, ...lines, ""].join("\n"), "text/csv");
  element("a", { href, download: "corrections.csv" }).click();
}

const CLASS_KEYS = "1234567890abcdefghij";
const KEYS = {
  arrowleft: () => go(-1),
  arrowright: () => go(1),
  k: () => decide(DATA.suspects[place].label),
  x: () => decide(DATA.exclude),
  u: undo,
  w: toggleShip,
  s: save,
};
DATA.classes.slice(0, CLASS_KEYS.length).forEach((name, i) => { KEYS[CLASS_KEYS[i]] = () => decide(name); });
if (DATA.suspects.length) {
  document.onkeydown = (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey) KEYS[event.key.toLowerCase()]?.();
  };
  byId("previous").onclick = KEYS.arrowleft;
  byId("next").onclick = KEYS.arrowright;
  byId("save").onclick = save;
  draw();
}
