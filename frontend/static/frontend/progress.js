// Follows an upload, and loads its next page when the worker is through.

const card = document.querySelector("[data-progress]");

async function follow(pause) {
  try {
    const response = await fetch(card.dataset.progress);
    // Signed out, or the upload is gone: the page itself will say which.
    if (response.redirected || (!response.ok && response.status < 500)) return location.reload();
    const { over, stage, share } = await response.json();
    if (over) return location.reload();
    card.querySelector("#stage").textContent = stage;
    if (share !== null) card.querySelector("progress").value = share;
  } catch {
    card.querySelector("#stage").textContent = "The hub does not answer. Trying again…";
  }
  setTimeout(follow, pause, Math.min(pause * 1.2, 2000));
}

follow(200);
