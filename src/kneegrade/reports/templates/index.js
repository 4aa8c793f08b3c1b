const PAGE = 100;
const all = JSON.parse(document.getElementById("data").textContent);
const form = document.getElementById("choices");
const [back, on, where] = ["back", "on", "where"].map((id) => document.getElementById(id));
const orders = {
  file: () => 0,
  severe: (a, b) => (b.kl ?? -1) - (a.kl ?? -1),
  mild: (a, b) => (a.kl ?? 9) - (b.kl ?? 9),
  unsure: (a, b) => (a.sure ?? 9) - (b.sure ?? 9),
};
let [listed, start] = [[], 0];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function line(row) {
  const link = (child) => (row.page ? element("a", { href: `pages/${row.page}.html` }, child) : child);
  const picture = row.page && link(element("img", { src: `pages/${row.page}.jpg`, alt: "Open" }));
  const sure = row.sure == null ? "" : `${Math.round(100 * row.sure)}%`;
  const cells = [picture, link(row.file), row.side, row.result, sure, row.range];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell ?? "")));
}

function turn(to) {
  start = to;
  const shown = listed.slice(start, start + PAGE);
  document.getElementById("rows").replaceChildren(...shown.map(line));
  where.value = shown.length ? `${start + 1} to ${start + shown.length} of ${listed.length}` : "None";
  back.disabled = !start;
  on.disabled = start + PAGE >= listed.length;
}

function choose() {
  const { show, sort, find } = Object.fromEntries(new FormData(form));
  const kind = (row) => (row.kl == null ? "other" : "graded");
  listed = all
    .filter((row) => [kind(row), "all"].includes(show))
    .filter((row) => `${row.file} ${row.result}`.toLowerCase().includes(find.toLowerCase()))
    .sort(orders[sort]);
  turn(0);
}

form.oninput = choose;
form.onsubmit = (event) => event.preventDefault();
back.onclick = () => turn(start - PAGE);
on.onclick = () => turn(start + PAGE);
if (all.every((row) => row.kl == null)) form.elements.show.value = "other";
window.onpageshow = choose;
