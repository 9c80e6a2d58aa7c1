// Keeps the preview true to the choices that are made on it.

const form = document.getElementById("confirm");
const shown = document.getElementById("shared-form");
const hidden = document.querySelector("#other-shared-form > div");
const { tool_names: names, always } = form.elements;
let hasTools = Boolean(names?.defaultChecked || always?.defaultChecked);

function update(event) {
  // Sharing names on every upload includes this one.
  if (always?.checked && !names.checked) {
    if (event.target === names) always.checked = false;
    else names.checked = true;
  }
  if (hidden && names.checked !== hasTools) {
    hasTools = !hasTools;
    const [from, to] = [shown.lastElementChild, hidden.lastElementChild];
    shown.append(to);
    hidden.append(from);
  }
  const button = form.querySelector("button.primary");
  const ticked = (name) => document.querySelectorAll(`[name=${name}]:checked:not([data-names])`).length;
  const count = Number(button.dataset.runs) - ticked("leave_out") + ticked("restore");
  button.textContent = `Store ${count.toLocaleString("en")} run${count === 1 ? "" : "s"}`;
}

document.addEventListener("change", update);
addEventListener("pageshow", update);
