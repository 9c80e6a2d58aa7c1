// Small comforts on every page. Each page also works without them.

document.addEventListener("click", async (event) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
  const copier = event.target.closest("[data-copy]");
  if (copier) {
    const source = document.getElementById(copier.dataset.copy);
    getSelection().selectAllChildren(source);
    // Browsers lend the clipboard only to HTTPS and localhost; elsewhere the text is left selected.
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(source.textContent);
    copier.textContent = "Copied";
  }
});

document.addEventListener("keydown", (event) => {
  const menu = event.key === "Escape" && document.querySelector("details.menu[open]");
  if (menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A second click would replace the answer that shows the secret.
document.addEventListener("submit", (event) => {
  if (event.target.elements.sent_once && event.submitter) event.submitter.disabled = true;
});
