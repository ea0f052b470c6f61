// The filter bar's pickers: text fields whose choices the server finds. Without this script they take whole values.

(() => {
  const TYPING_PAUSE_MS = 120;
  const ENOUGH_CHOICES = 20;
  const YEAR_SECONDS = 365 * 24 * 3600;
  // Only one picker is open at a time, so there is only one search.
  let search = { stop() {}, done: Promise.resolve() };

  const isPicker = (element) => element.matches?.(".picker [role=combobox]");
  const listOf = (input) => document.getElementById(input.getAttribute("aria-controls"));
  const activeOption = (input) => listOf(input).querySelector("[aria-selected=true]");

  function subjectOf(input) {
    if (input.name !== "tag_value") return input.name;
    return input.form.elements.tag.value && `tag.${input.form.elements.tag.value}`;
  }

  function addOption(input, label, data) {
    const list = listOf(input);
    const option = list.appendChild(document.createElement("li"));
    option.id = `${list.id}-${list.children.length}`;
    option.setAttribute("role", "option");
    option.textContent = label;
    Object.assign(option.dataset, data);
    list.hidden = false;
    input.setAttribute("aria-expanded", "true");
  }

  function clear(input) {
    listOf(input).replaceChildren();
    listOf(input).hidden = true;
    input.setAttribute("aria-expanded", "false");
    input.removeAttribute("aria-activedescendant");
  }

  // The server reads a large project in parts, so this asks on until it has enough or nothing is left.
  async function findChoices(input, signal) {
    const subject = subjectOf(input);
    const status = input.form.querySelector("[role=status]");
    if (!subject) return;
    status.textContent = "Searching…";
    const canBeMissing = ["user", "release", "tag_value"].includes(input.name);
    if (canBeMissing && !input.value) addOption(input, "(none)", { without: subject });
    const query = new URLSearchParams({ of: subject, q: input.value });
    const found = new Set();
    try {
      for (;;) {
        const response = await fetch(`${input.closest("[data-choices]").dataset.choices}?${query}`, { signal });
        const { values, more, next } = await response.json();
        for (const value of values) {
          if (!found.has(value)) addOption(input, value, { value });
          found.add(value);
        }
        if (more || !next || found.size >= ENOUGH_CHOICES) {
          status.textContent = more || next ? "Type more to narrow the list." : found.size ? "" : "Nothing matches.";
          return;
        }
        query.set("cursor", next);
      }
    } catch {
      if (!signal.aborted) status.textContent = "The search failed. You can still type a whole value.";
    }
  }

  function startSearch(input, pause) {
    search.stop();
    input.form.querySelectorAll("[role=combobox]").forEach(clear);
    const request = new AbortController();
    const paused = new Promise((resume) => setTimeout(resume, pause));
    const done = paused.then(() => request.signal.aborted || findChoices(input, request.signal));
    search = { stop: () => request.abort(), done };
  }

  function move(input, step) {
    const options = [...listOf(input).children];
    // One place past the last option stands for the typed text.
    const places = options.length + 1;
    const current = activeOption(input);
    const next = options[((current ? options.indexOf(current) : options.length) + step + places) % places];
    current?.removeAttribute("aria-selected");
    input.removeAttribute("aria-activedescendant");
    if (!next) return;
    next.setAttribute("aria-selected", "true");
    input.setAttribute("aria-activedescendant", next.id);
    next.scrollIntoView({ block: "nearest" });
  }

  function choose(input, option) {
    const { form } = input;
    if (option?.dataset.without) {
      const query = new URLSearchParams([...form.querySelectorAll("[type=hidden]")].map(({ name, value }) => [name, value]));
      query.append("without", option.dataset.without);
      location.search = query;
      return;
    }
    if (option) input.value = option.dataset.value;
    if (!input.value) return;
    if (input.name === "tag") return form.elements.tag_value.focus();
    if (input.name === "tz") {
      document.cookie = `cachemeter_zone=${encodeURIComponent(input.value)}; path=${form.dataset.project}; max-age=${YEAR_SECONDS}; samesite=lax`;
    }
    form.requestSubmit();
  }

  // This event does not bubble.
  document.addEventListener("toggle", ({ target }) => {
    if (target.matches(".picker[open]")) target.querySelector("[role=combobox]").focus();
  }, true);

  document.addEventListener("focusin", ({ target }) => isPicker(target) && startSearch(target, 0));
  document.addEventListener("input", ({ target }) => isPicker(target) && startSearch(target, TYPING_PAUSE_MS));

  document.addEventListener("keydown", async (event) => {
    const input = event.target;
    if (!isPicker(input) || event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
    event.preventDefault();
    if (event.key !== "Enter") return move(input, event.key === "ArrowDown" ? 1 : -1);
    if (input.name !== "tz") return choose(input, activeOption(input));
    // Only a zone from the list will do, so "tokyo" means its closest match.
    await search.done;
    const zone = activeOption(input) ?? (input.value && listOf(input).firstElementChild);
    if (zone) choose(input, zone);
  });

  // A press on the list must leave the focus in its field.
  document.addEventListener("mousedown", (event) => event.target.closest(".picker [role=option]") && event.preventDefault());
  document.addEventListener("click", ({ target }) => {
    const option = target.closest(".picker [role=option]");
    if (option) choose(document.querySelector(`[aria-controls="${option.parentElement.id}"]`), option);
  });

  // Back restores a page as it was left, with its picker open.
  addEventListener("pagehide", () => {
    for (const picker of document.querySelectorAll(".picker[open]")) {
      picker.open = false;
      picker.querySelector("form").reset();
    }
  });
})();
