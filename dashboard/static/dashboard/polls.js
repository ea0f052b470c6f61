// Refreshing: it leaves alone what the reader is using, and says so when the server stops answering.

(() => {
  // A request that takes longer may yet be answered, so it is only given up at htmx's own timeout.
  const PATIENCE_MS = 8000;
  const notice = document.getElementById("stale");
  let answeredAt = new Date();

  function inReadersZone(moment) {
    const format = { dateStyle: "medium", timeStyle: "medium" };
    try {
      return moment.toLocaleString("en-GB", { ...format, timeZone: notice.dataset.zone });
    } catch {
      return moment.toLocaleString("en-GB", format); // a zone that this browser does not know
    }
  }

  function showStale() {
    const words = `This page is stale: it has not been updated since ${inReadersZone(answeredAt)}. Trying the server again…`;
    if (notice.textContent !== words) notice.textContent = words;
  }

  // A refresh would take the keyboard's focus away, so meanwhile it only asks whether the server is there.
  document.addEventListener("htmx:configRequest", ({ detail: { elt, target, headers } }) => {
    if (elt.querySelector(":focus-visible") || target.querySelector("input:focus")) headers["X-Probe"] = "1";
  });

  document.addEventListener("htmx:beforeRequest", (event) => {
    if (document.hidden) event.preventDefault();
  });

  document.addEventListener("htmx:beforeSend", ({ detail: { xhr } }) => {
    const overdue = setTimeout(showStale, PATIENCE_MS);
    xhr.addEventListener("loadend", () => clearTimeout(overdue));
    xhr.addEventListener("error", showStale);
    xhr.addEventListener("timeout", showStale);
    xhr.addEventListener("load", () => {
      if (xhr.status >= 400) return showStale();
      answeredAt = new Date();
      notice.textContent = "";
    });
  });

  // When the session has ended, a refresh is sent to the sign-in page.
  document.addEventListener("htmx:beforeSwap", (event) => {
    if (new URL(event.detail.xhr.responseURL).pathname.endsWith("/sign-in/")) location.reload();
  });
})();
