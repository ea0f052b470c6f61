// What every page shares: rows that are links, menus and copy buttons.

document.addEventListener("click", async (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }

  const row = event.target.closest("[data-href]");
  if (row && !event.target.closest("a, button") && getSelection().isCollapsed) location.href = row.dataset.href;

  const copy = event.target.closest("[data-copy]");
  if (copy) {
    const snippet = copy.previousElementSibling;
    getSelection().selectAllChildren(snippet);
    // Browsers offer the clipboard only over HTTPS and on localhost. Elsewhere the text stays selected.
    await navigator.clipboard?.writeText(snippet.textContent);
    copy.textContent = navigator.clipboard ? "Copied" : "Selected";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  }
});

document.addEventListener("keydown", (event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.key !== "Escape" || !menu) return;
  if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
  menu.open = false;
});

document.addEventListener("focusin", (event) => {
  if (!event.target.matches(":focus-visible")) return;
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
});

// A menu near the right edge opens leftwards. This event does not bubble.
document.addEventListener("toggle", ({ target }) => {
  const popover = target.matches(".menu[open]") && target.querySelector(".popover");
  if (!popover) return;
  popover.style.left = "0";
  const overhang = popover.getBoundingClientRect().right - (document.documentElement.clientWidth - 8);
  if (overhang > 0) popover.style.left = `${-overhang}px`;
}, true);

// A long table opens at its marked row, while the page itself stays at the top.
for (const row of document.querySelectorAll(".limited tr[aria-current]")) {
  const table = row.closest(".limited");
  table.scrollTop = row.offsetTop - table.clientHeight / 2;
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Reloading a page that shows a new key or invitation must not make another.
if (document.querySelector("#secret, #link")) history.replaceState(null, "", location.href);
