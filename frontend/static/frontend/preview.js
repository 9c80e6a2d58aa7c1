// Keeps the preview true to the choices that are made on it.

const form = document.getElementById("confirm");
const shown = document.getElementById("shared-form");
const hidden = document.querySelector("#other-shared-form > div");
let hasTools = false;

function update() {
  if (hidden && form.elements.tool_names.checked !== hasTools) {
    hasTools = !hasTools;
    const [from, to] = [shown.lastElementChild, hidden.lastElementChild];
    shown.append(to);
    hidden.append(from);
  }
  const button = form.querySelector("button.primary");
  const ticked = (name) => document.querySelectorAll(`[name=${name}]:checked`).length;
  const count = Number(button.dataset.runs) - ticked("leave_out") + ticked("restore");
  button.textContent = `Store ${count.toLocaleString("en")} run${count === 1 ? "" : "s"}`;
}

document.addEventListener("change", update);
addEventListener("pageshow", update);
