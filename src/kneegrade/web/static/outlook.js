// A person's own outlook, from the server's prognosis model.

import { $, element, post } from "./shell.js";

const form = $("#details");
const features = form.dataset.features.split(" ").filter(Boolean);
const slider = $("#weight");
const FLAGS = {
  already_kl34: "already at KL 3 or 4",
  too_few_values: "enter the details above",
  other_knee_kl34: "the other knee is at KL 3 or 4, unlike those that the model learned from",
};
let [film, latest] = [null, 0];

export function showOutlook(shown) {
  film = shown;
  form.hidden = !features.length || !film.answer?.result.knees.length;
  if (form.hidden) return;
  for (const field of form.elements) if (field.name) field.value = film.details[field.name] ?? "";
  followWeight();
  forecast();
}

function followWeight() {
  if (!slider) return;
  slider.disabled = !film.details.weight_kg;
  slider.value = film.otherWeight ?? film.details.weight_kg;
  $("#kilos").value = film.otherWeight ? `${slider.value} kg` : "another weight";
}

function baseline(knee, details) {
  const others = film.answer.result.knees.filter((one) => one !== knee);
  const known = Object.entries({ ...knee.widths, ...details }).filter(([name]) => features.includes(name));
  const other_knee_kl = Math.max(0, ...others.map((one) => one.kl));
  return { ...Object.fromEntries(known), probabilities: knee.probabilities, other_knee_kl };
}

async function rowsOf(knee) {
  const people = [[knee.side === "unknown" ? "Knee" : `${knee.side[0].toUpperCase()}${knee.side.slice(1)} knee`, film.details]];
  if (film.otherWeight) {
    const { bmi, weight_kg } = film.details;
    const changed = { weight_kg: film.otherWeight, ...(bmi && { bmi: (bmi * film.otherWeight) / weight_kg }) };
    people.push([`Similar, at ${film.otherWeight} kg`, { ...film.details, ...changed }]);
  }
  const ask = async ([label, details]) => ({ label, ...(await (await post("api/prognosis", baseline(knee, details))).json()) });
  return Promise.all(people.map(ask));
}

function table(rows) {
  const line = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
  const known = rows.filter((row) => row.predicted);
  const head = line("th", `Within ${rows[0].forecast_years} years`, "KL 0 or 1", "KL 2", "KL 3 or 4");
  const body = known.map((row) => line("td", row.label, ...[row.p_kl01, row.p_kl2, row.p_kl34].map(percent)));
  const notes = rows
    .filter((row) => row.flags.length && !row.label.startsWith("Similar"))
    .map((row) => `${row.label}: ${row.flags.map((flag) => FLAGS[flag] ?? flag.replaceAll("_", " ")).join("; ")}.`);
  return [
    known.length ? element("table", {}, element("thead", {}, head), ...body) : "",
    ...notes.map((note) => element("p", { className: "note" }, note)),
  ];
}

async function forecast() {
  const turn = ++latest;
  await new Promise((go) => setTimeout(go, 60)); // A moving slider asks once, not at each step.
  if (turn !== latest || form.hidden) return;
  const wrong = $("input:invalid", form);
  const caution = (text) => [element("p", { className: "caution" }, text)];
  const shown = wrong
    ? caution(`${wrong.parentElement.textContent.trim()}: ${wrong.validationMessage}`)
    : await Promise.all(film.answer.result.knees.map(rowsOf)).then((rows) => table(rows.flat()), (error) => caution(error.message));
  if (turn === latest) $("#risks").replaceChildren(...shown);
}

form.onsubmit = (event) => event.preventDefault();
form.oninput = (event) => {
  const filled = [...new FormData(form)].filter(([, value]) => value !== "");
  film.details = Object.fromEntries(filled.map(([name, value]) => [name, name === "sex" ? value : Number(value)]));
  if (event.target === slider) film.otherWeight = Number(slider.value);
  else if (event.target.name === "weight_kg") film.otherWeight = null;
  followWeight();
  forecast();
};
