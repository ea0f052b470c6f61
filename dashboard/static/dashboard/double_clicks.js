// A form is sent once. A browser shows only the last answer, which would say that the work was already done.

// A page cannot tell that the reader has stopped a request, so its forms work again after this long.
const SEND_AGAIN_AFTER_MS = 15_000;
const sentAt = new Map();

function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}

// The second click may land on the page that the first one opened, and on another button there.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button, a.button")) ignore(event);
}, true);

// Before any other listener, so that a question is not asked twice either.
addEventListener("submit", (event) => {
  if (event.timeStamp - sentAt.get(event.target) < SEND_AGAIN_AFTER_MS) ignore(event);
}, true);

// After all the others, which may have held the form back.
addEventListener("submit", (event) => {
  if (!event.defaultPrevented && event.target.matches("[method=post]")) sentAt.set(event.target, performance.now());
});

// The Back button can bring a page back as it was left.
addEventListener("pageshow", (event) => event.persisted && sentAt.clear());
