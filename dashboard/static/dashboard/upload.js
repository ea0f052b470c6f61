// Sends files one at a time. The server reads each as it arrives, so the bar follows the import itself.

const form = document.getElementById("upload");
const bar = document.querySelector("#result progress");
const MOST_ERRORS = 20;

function send(file, inFolder, onProgress) {
  const query = new URLSearchParams({ name: file.webkitRelativePath || file.name });
  for (const name of ["app", "user", "date_order", "local"]) query.set(name, form.elements[name].value);
  if (inFolder) query.set("in_folder", "1");
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("POST", `?${query}`);
    request.responseType = "json";
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.setRequestHeader("X-CSRFToken", form.elements.csrfmiddlewaretoken.value);
    request.upload.onprogress = (event) => onProgress(event.loaded);
    const failed = `${file.name}: the upload failed. It is safe to send it again.`;
    request.onloadend = () => resolve(request.response?.errors ? request.response : { rejected: 1, errors: [failed] });
    request.send(file);
  });
}

function report(prefix, score) {
  const bills = score.bills === 1 ? "1 bill" : `${score.bills.toLocaleString("en")} bills`;
  if (score.bills && !score.files && !score.rejected && !score.other_files) {
    document.getElementById("score").textContent = `${prefix}: read ${bills} for the ledger. No calls were added.`;
    return;
  }
  const parts = [
    [score.accepted, "new"],
    [score.duplicates, "duplicates"],
    [score.rejected, "rejected"],
    ...(score.other_files ? [[score.other_files, "files without usage"]] : []),
    ...(score.unfinished ? [[score.unfinished, "half-written last lines left out"]] : []),
    ...(score.understated ? [[score.understated, "with understated output"]] : []),
  ];
  const counts = parts.map(([count, name]) => `${count.toLocaleString("en")} ${name}`).join(", ");
  document.getElementById("score").textContent = `${prefix}: ${counts}.${score.bills ? ` Also read ${bills} for the ledger.` : ""}`;
  if (score.kept_app) {
    const kept = score.kept_app.toLocaleString("en");
    document.getElementById("kept").textContent = `Duplicates that stay in the app that they were stored under: ${kept}.`;
  }
}

function reportBill(name, sentences) {
  const entry = document.createElement("div");
  entry.appendChild(document.createElement("b")).textContent = name;
  for (const sentence of sentences) entry.appendChild(document.createElement("p")).textContent = sentence;
  document.getElementById("bills").appendChild(document.createElement("li")).append(entry);
}

async function refreshLedger() {
  const answer = await fetch(location.href);
  const ledger = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("ledger");
  if (ledger) document.getElementById("ledger").replaceWith(ledger);
}

// One line for each reason, with the first file that gave it.
function reportSkipped(skipped) {
  for (const [reason, { first, files }] of skipped) {
    const others = files > 1 ? ` and ${(files - 1).toLocaleString("en")} more` : "";
    document.getElementById("skipped").appendChild(document.createElement("li")).textContent = `${first}${others}: ${reason}`;
  }
}

// Leaving the page would abandon the upload. The browser asks in its own words.
function askBeforeLeaving(event) {
  event.preventDefault();
  event.returnValue = true; // for browsers that need more than preventDefault
}

function setRunning(isRunning) {
  form.querySelector("button").disabled = isRunning;
  if (isRunning) addEventListener("beforeunload", askBeforeLeaving);
  else removeEventListener("beforeunload", askBeforeLeaving);
}

async function sendAll(files, inFolder) {
  const errors = document.getElementById("errors");
  const score = { files: 0, bills: 0, accepted: 0, duplicates: 0, rejected: 0, other_files: 0, unfinished: 0, understated: 0, kept_app: 0 };
  const skipped = new Map();
  let sent = 0;
  bar.max = files.reduce((total, file) => total + file.size, 1);
  for (const [index, file] of files.entries()) {
    document.getElementById("score").textContent = `Reading file ${index + 1} of ${files.length}. Stay on this page until it is done.`;
    const answer = await send(file, inFolder.includes(file), (loaded) => (bar.value = sent + loaded));
    sent += file.size;
    for (const name in score) score[name] += answer[name] ?? 0;
    if (answer.bill?.length) {
      score.bills += 1;
      reportBill(file.name, answer.bill);
    }
    for (const [reason, { first }] of Object.entries(answer.skipped ?? {})) {
      if (!skipped.has(reason) && skipped.size < MOST_ERRORS) skipped.set(reason, { first, files: 0 });
      if (skipped.has(reason)) skipped.get(reason).files += 1;
    }
    for (const error of answer.errors.slice(0, MOST_ERRORS - errors.children.length)) {
      errors.appendChild(document.createElement("li")).textContent = error;
    }
  }
  bar.value = bar.max;
  reportSkipped(skipped);
  report("Done", score);
  if (score.bills) await refreshLedger();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const suffixes = form.dataset.suffixes.split(",");
  const found = [...form.elements.folder.files].filter((file) => suffixes.some((end) => file.name.toLowerCase().endsWith(end)));
  const files = [...form.elements.files.files, ...found];
  for (const id of ["bills", "errors", "kept", "skipped"]) document.getElementById(id).replaceChildren();
  document.getElementById("result").hidden = false;
  if (!files.length) {
    document.getElementById("score").textContent = "Choose files, or a folder that has some.";
    return;
  }

  setRunning(true);
  try {
    await sendAll(files, found);
  } finally {
    setRunning(false);
  }
});
