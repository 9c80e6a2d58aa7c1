// Keeps a running workflow's figures current, and loads the whole trace's page once it has ended.

const PAUSE_MS = 3000;
const part = document.querySelector("#live");

function show(html) {
  const table = part.querySelector(".scroll");
  const [hadFocus, { scrollTop, scrollLeft }] = [table === document.activeElement, table];
  part.innerHTML = html;
  const replaced = part.querySelector(".scroll");
  replaced.scrollTo(scrollLeft, scrollTop);
  if (hadFocus) replaced.focus({ preventScroll: true });
}

async function follow() {
  if (!document.hidden) {
    const response = await fetch("?live").catch(() => null);
    // Ended, withdrawn or signed out: the page itself will say which.
    if (response?.redirected || [204, 403, 404].includes(response?.status)) return location.reload();
    const html = response?.ok && (await response.text().catch(() => null));
    if (html) show(html);
    else part.querySelector(".muted").textContent = "The hub does not answer. Trying again…";
  }
  setTimeout(follow, PAUSE_MS);
}

setTimeout(follow, PAUSE_MS);
