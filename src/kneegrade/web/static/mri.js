// The prognosis paper's five dimensions, placed by hand. The picture's units are millimetres.

import { $, $$, offerTable, openDesk, post, say, shape, takeFiles } from "./shell.js";
import { ARROWS, drag, pointAt, show, stage } from "./viewer.js";

const COLUMNS = ["medial_js_mm", "lateral_js_mm", "condyle_distance_mm", "medial_ap_mm", "lateral_ap_mm"];
const STEP_MM = 0.2;
const knees = [];
const changed = offerTable("mri-dimensions.csv", () => knees.map(row).filter((one) => COLUMNS.some((name) => one[name] !== null)));
const slider = $("#slice");
let [scan, knee, armed] = [null, null, null];

function row({ file, person, side, chosen, lines, positions }) {
  const sizes = Object.fromEntries(Object.entries(lines).map(([name, [a, b]]) => [name, Math.hypot(a.x - b.x, a.y - b.y)]));
  sizes.condyle_distance_mm = Math.abs(positions[chosen.medial] - positions[chosen.lateral]);
  const rounded = (size) => (Number.isFinite(size) ? Number(size.toFixed(2)) : null);
  return { file, person, side, ...Object.fromEntries(COLUMNS.map((name) => [name, rounded(sizes[name])])) };
}

async function open(files) {
  if (!files.length) return;
  const form = new FormData();
  for (const file of files) form.append("files", file, "scan");
  try {
    say("Reading…");
    scan = await (await post("page/slices", form)).json();
  } catch (error) {
    return say(error.message);
  }
  say();
  openDesk();
  knees.push((knee = { file: files[0].name, person: "", side: "unknown", chosen: {}, lines: {}, positions: scan.positions_mm }));
  [$("#who").value, $("#side").value, armed] = [knee.person, knee.side, null];
  Object.assign(slider, { max: scan.slices.length - 1, value: scan.slices.length >> 1 });
  const size = { width: scan.width_mm, height: scan.height_mm };
  const picture = shape("image", { class: "radiograph", preserveAspectRatio: "none", ...size });
  show(shape("svg", { viewBox: `0 0 ${size.width} ${size.height}` }, picture, shape("g", { class: "edit" })));
  draw();
}

function handle(name, end) {
  const point = knee.lines[name][end];
  const id = `${name}-${end}`;
  const circle = shape("circle", { id, cx: point.x, cy: point.y, r: scan.width_mm / 150, tabindex: 0, "aria-label": `${name}, end ${end + 1}` });
  circle.onpointerdown = (event) => armed || drag(event, (to) => move(name, end, to));
  circle.onkeydown = (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const [right, down] = ARROWS[event.key].map((way) => way * STEP_MM * (event.shiftKey ? 10 : 1));
    move(name, end, { x: point.x + right, y: point.y + down });
    $(`#${id}`).focus();
  };
  return circle;
}

function move(name, end, { x, y }) {
  knee.lines[name][end] = { x, y };
  draw();
}

function draw() {
  const slice = Number(slider.value);
  $("image", stage).setAttribute("href", scan.slices[slice]);
  $("#which").value = `${slice + 1} of ${scan.slices.length}`;
  const here = Object.entries(knee.lines).filter(([name]) => knee.chosen[name.split("_")[0]] === slice);
  $(".edit", stage).replaceChildren(
    ...here.flatMap(([name, [a, b]]) => [shape("line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y }), handle(name, 0), handle(name, 1)]),
  );
  const sizes = row(knee);
  for (const name of COLUMNS) $(`[name=${name}]`).value = sizes[name] === null ? "–" : `${sizes[name].toFixed(1)} mm`;
  for (const card of $$("[data-compartment]")) {
    const chosen = knee.chosen[card.dataset.compartment];
    Object.assign($("[data-do=show]", card), { hidden: chosen === undefined, textContent: `Show slice ${chosen + 1}` });
    for (const button of $$("[data-line]", card)) {
      Object.assign(button, { disabled: chosen === undefined, ariaPressed: armed === $("output", button.parentElement).name });
    }
  }
  stage.classList.toggle("drawing", Boolean(armed));
  changed();
}

for (const card of $$("[data-compartment]")) {
  const { compartment } = card.dataset;
  const goThere = () => {
    slider.value = knee.chosen[compartment];
    draw();
  };
  $("[data-do=show]", card).onclick = goThere;
  $("[data-do=choose]", card).onclick = () => {
    if (knee.chosen[compartment] !== Number(slider.value)) for (const kind of ["js", "ap"]) delete knee.lines[`${compartment}_${kind}_mm`];
    knee.chosen[compartment] = Number(slider.value);
    draw();
  };
  for (const button of $$("[data-line]", card)) {
    button.onclick = (event) => {
      const name = `${compartment}_${button.dataset.line}_mm`;
      const byKeyboard = event.detail === 0;
      const middle = { x: scan.width_mm / 2, y: scan.height_mm / 2 };
      armed = byKeyboard ? null : name;
      if (byKeyboard) knee.lines[name] ??= [middle, middle];
      goThere();
      if (byKeyboard) $(`#${name}-0`).focus();
    };
  }
}

stage.addEventListener(
  "pointerdown",
  (event) => {
    if (!armed) return;
    event.stopImmediatePropagation();
    const [name, { x, y }] = [armed, pointAt(event)];
    [knee.lines[name], armed] = [[{ x, y }, { x, y }], null];
    drag(event, (to) => move(name, 1, to), draw);
  },
  { capture: true },
);
slider.oninput = () => {
  armed = null;
  draw();
};
$("#who").oninput = (event) => (knee.person = event.target.value.trim());
$("#side").onchange = (event) => (knee.side = event.target.value);
takeFiles(open);
