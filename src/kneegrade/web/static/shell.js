// What both pages share: asking the server, taking files, saving a table.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function say(text = "") {
  Object.assign($("#message"), { textContent: text, hidden: !text });
}

let token = "";
let asking = null;

function askForToken() {
  asking ??= new Promise((resolve) => {
    const dialog = $("#ask");
    dialog.onclose = () => {
      [token, asking] = [$("input", dialog).value.trim(), null];
      $("input", dialog).value = "";
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

export async function post(path, body) {
  const isForm = body instanceof FormData;
  for (;;) {
    const headers = isForm ? {} : { "Content-Type": "application/json" };
    if (token) headers.Authorization = `Bearer ${token}`;
    const answer = await fetch(path, { method: "POST", headers, body: isForm ? body : JSON.stringify(body) })
      .catch(() => Promise.reject(new Error("The server does not answer, or refused a file this large.")));
    if (answer.ok) return answer;
    const { reason, detail } = await answer.json();
    if (reason === "token") await askForToken();
    if (reason === "busy") await new Promise((go) => setTimeout(go, 1000 * answer.headers.get("Retry-After")));
    else if (reason !== "token" || !token) throw new Error(detail);
  }
}

export function takeFiles(take) {
  const input = $("#files");
  $("#open").onclick = $("#welcome div").onclick = () => input.click();
  input.onchange = () => {
    take([...input.files]);
    input.value = "";
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    take([...event.dataTransfer.files]);
  };
}

export function openDesk() {
  $("#welcome").hidden = true;
  $("#desk").hidden = false;
}

// Returns a function to call after each change. Leaving with rows not yet saved asks first.
export function offerTable(name, rowsNow) {
  let saved = "[]";
  $("#download").onclick = async () => {
    const rows = rowsNow();
    try {
      const href = URL.createObjectURL(await (await post("page/table", rows)).blob());
      element("a", { href, download: name }).click();
      saved = JSON.stringify(rows);
    } catch (error) {
      say(error.message);
    }
  };
  window.onbeforeunload = (event) => {
    if (JSON.stringify(rowsNow()) !== saved) event.preventDefault();
  };
  return () => ($("#download").disabled = !rowsNow().length);
}

for (const link of $$("header a")) if (link.pathname === location.pathname) link.ariaCurrent = "page";
