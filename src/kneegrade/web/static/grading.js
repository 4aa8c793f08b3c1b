// The list of films, their results, and the reader's corrections and grades.

import { editBox, stopEditing } from "./box-editor.js";
import { showOutlook } from "./outlook.js";
import { $, $$, element, offerTable, openDesk, post, say, takeFiles } from "./shell.js";
import { show } from "./viewer.js";

const films = [];
const changed = offerTable("readings.csv", readings);
let current = null;
let queue = Promise.resolve();

// Each graded knee of a film has an entry in `knees`: what was asked of the server, and `mine`.
function readings() {
  return films.flatMap((film) =>
    film.knees.flatMap(({ mine }, at) => {
      const { side, box } = film.answer.result.knees[at];
      // So that a spreadsheet does not take the name for a formula, and it is still the path.
      const file = film.file.name.replace(/^(?=[=+\-@\s])/, "./");
      const place = { knee_x: Math.round((box.x0 + box.x1) / 2), knee_y: Math.round((box.y0 + box.y1) / 2) };
      return mine ? [{ file, kl: Number(mine), person: film.person, side, ...place }] : [];
    }),
  );
}

async function ask(film, knees) {
  const form = new FormData();
  form.append("file", film.file, "film"); // The name stays in the browser.
  if (knees) form.append("corrections", JSON.stringify(knees.map((knee) => knee.wanted)));
  return (await post("page/grade", form)).json();
}

function add(files) {
  const listed = (file) => films.some((film) => film.file.name === file.name);
  const repeats = [];
  for (const file of files) {
    if (listed(file)) {
      repeats.push(file.name);
      continue;
    }
    const film = { file, knees: [], details: {}, person: "", state: "Waiting" };
    film.button = element("button", { title: file.name, onclick: () => select(film) }, element("span", {}, file.name), element("small"));
    $("#films").append(element("li", {}, film.button));
    films.push(film);
    label(film);
    queue = queue.then(() => gradeFirst(film));
    if (!current || files.length === 1) select(film);
  }
  say(repeats.length ? `Already listed, and the table goes by name: ${repeats.join(", ")}.` : "");
}

async function gradeFirst(film) {
  try {
    film.answer = await ask(film);
    film.knees = film.answer.result.knees.map((_, found) => ({ wanted: { found }, mine: "" }));
  } catch (error) {
    [film.state, film.error] = ["Not read", error.message];
  }
  label(film);
  if (film === current) select(film);
}

async function regrade(film, knees, focus) {
  $("#cards").inert = true;
  try {
    const answer = await ask(film, knees);
    if (answer.result.refusals.length) throw new Error(`Not changed: ${answer.result.refusals[0].detail}.`);
    Object.assign(film, { answer, knees });
    say();
  } catch (error) {
    say(error.message);
  }
  $("#cards").inert = false;
  label(film);
  if (film !== current) return;
  select(film, { keepView: true });
  $(focus)?.focus();
}

function label(film) {
  const grades = film.answer?.result.knees.map(({ side, kl }) => `${side === "unknown" ? "" : side} KL ${kl}`);
  const read = film.knees.length && film.knees.every((knee) => knee.mine);
  $("small", film.button).textContent = grades ? `${grades.join(", ") || "Not graded"}${read ? " ✓" : ""}` : film.state;
  changed();
}

function select(film, options) {
  stopEditing();
  openDesk();
  current = film;
  for (const one of films) one.button.ariaCurrent = one === film;
  $("#name").textContent = film.file.name;
  // The server's templates escape all that comes from a file.
  show($("svg", element("div", { innerHTML: film.answer?.film ?? "" })), options);
  $("#cards").innerHTML = film.answer?.cards ?? "";
  $("#about").replaceChildren($("#cards .about") ?? "");
  if (!film.answer) $("#cards").append(element("p", { className: film.error ? "caution" : "note" }, film.error ?? "Grading…"));
  $$("#cards .knee").forEach((card, at) => $(".bars", card).after(controls(film, at)));
  $("#person").hidden = !film.answer?.film;
  $("[name=person]").value = film.person;
  showOutlook(film);
}

function controls(film, at) {
  const made = $("#controls").content.cloneNode(true);
  const [knee, graded] = [film.knees[at], film.answer.result.knees[at]];
  const own = `#cards .knee:nth-of-type(${at + 1})`;
  const correct = (change, focus) =>
    regrade(film, film.knees.with(at, { ...knee, wanted: { ...knee.wanted, ...change } }), `${own} ${focus}`);
  for (const radio of $$("[type=radio]", made)) {
    Object.assign(radio, { name: `mine-${at}`, checked: radio.value === knee.mine });
    radio.onchange = () => {
      knee.mine = radio.value;
      label(film);
    };
  }
  const side = Object.assign($("select", made), { value: graded.side });
  side.onchange = () => correct({ side: side.value }, "select");
  $("[data-do=adjust]", made).onclick = async () => {
    const box = await editBox(graded);
    if (box) correct(box, "[data-do=adjust]");
  };
  $("[data-do=remove]", made).onclick = () => regrade(film, film.knees.toSpliced(at, 1), "#add");
  return made;
}

$("#add").onclick = async () => {
  const [film, { width, height }] = [current, $(".stage .radiograph").getBBox()];
  const half = Math.min(width, height) / 5;
  const start = { x0: width / 2 - half, y0: height / 2 - half, x1: width / 2 + half, y1: height / 2 + half };
  const wanted = await editBox({ box: start, tilt: 0 });
  if (wanted) regrade(film, [...film.knees, { wanted, mine: "" }], "#add");
};
$("[name=person]").oninput = (event) => (current.person = event.target.value.trim());
$("#films").onkeydown = (event) => {
  const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
  const next = films[films.indexOf(current) + step];
  if (!next) return;
  event.preventDefault();
  select(next);
  next.button.focus();
};
takeFiles(add);
