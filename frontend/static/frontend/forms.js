// Ticking a whole page of traces, and adding a row of metadata.

document.querySelector("[data-tick-all]")?.addEventListener("change", ({ target }) => {
  for (const box of target.form.querySelectorAll("[name=trace]")) box.checked = target.checked;
});

document.querySelector("[data-add-entry]")?.addEventListener("click", ({ target }) => {
  const row = document.createElement("div");
  row.className = "entry";
  for (const name of ["key", "value"]) {
    row.append(Object.assign(document.createElement("input"), { name, ariaLabel: `New ${name}` }));
  }
  row.firstChild.setAttribute("list", "known-keys");
  target.before(row);
  row.firstChild.focus();
});
