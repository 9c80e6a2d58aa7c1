// Follows a refresh by fetching its page again, and replacing only the progress.

async function followRefresh() {
  const shown = document.getElementById("progress");
  if (!shown?.dataset.follow) return;
  try {
    const page = await (await fetch(shown.dataset.follow)).text();
    const latest = new DOMParser().parseFromString(page, "text/html").getElementById("progress");
    if (latest && latest.innerHTML !== shown.innerHTML) shown.replaceChildren(...latest.childNodes);
    if (latest && !latest.dataset.follow) return;
  } catch {
    // The hub may be restarting.
  }
  setTimeout(followRefresh, 1000);
}

followRefresh();
