// These are the steps from a file to its report. Text from the file is only ever set as text.

import { describeColumn, describeReading } from "./reading.js";
import { answerOf, call, root, sessionHeaders, signOut } from "./session.js";

const MOST_COLUMNS = 300;
const POLL_MILLISECONDS = 250;
const byId = (id) => document.getElementById(id);
let file, dataset;

export function enableTraining() {
  const choose = (chosen) => {
    if (!chosen || byId("drop").inert) return;
    file = chosen;
    byId("file-name").textContent = file.name;
    byId("drop").classList.add("chosen");
    byId("reread").reset();
    byId("file").value = ""; // The same file can then be chosen again, once it is mended.
    run(read);
  };
  byId("file").addEventListener("change", (event) => choose(event.target.files[0]));
  choose(byId("file").files[0]); // It may have been chosen while this script was loading.
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    choose(event.dataTransfer.files[0]);
  });
  for (const [form, step] of [["reread", read], ["train", train]]) {
    byId(form).addEventListener("submit", (event) => {
      event.preventDefault();
      run(step);
    });
  }
}

/** Runs a step with the forms locked, and shows why it failed, if it does. */
async function run(step) {
  const lock = (locked) => {
    for (const id of ["drop", "reread", "train"]) byId(id).inert = locked;
    byId("working").hidden = !locked;
    byId("cancel").hidden = true;
  };
  byId("error").hidden = true;
  lock(true);
  try {
    await step();
  } catch (error) {
    if (error.status === 401) await signOut().then(() => location.reload());
    Object.assign(byId("error"), { hidden: false, textContent: error.message });
  }
  lock(false);
}

function showProgress(step, share) {
  byId("step").textContent = step;
  if (share === undefined) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

async function read() {
  // A reading that is replaced unused is deleted, unless the key may not do that.
  if (dataset && !dataset.trained) call("DELETE", `/datasets/${dataset.id}`).catch(() => {});
  dataset = null;
  byId("reading").hidden = byId("train").hidden = true;
  byId("overrides").hidden = false;
  const query = new URLSearchParams({ filename: file.name });
  for (const [name, text] of new FormData(byId("reread"))) {
    for (const value of text.split(/\r?\n/).filter(Boolean)) query.append(name, value);
  }
  dataset = await upload(query);
  showDataset();
}

/** Unlike fetch, XMLHttpRequest tells how much has been sent. */
async function upload(query) {
  const request = new XMLHttpRequest();
  request.open("POST", `${root}/datasets?${query}`);
  request.responseType = "json";
  const headers = { ...sessionHeaders(), "Content-Type": "application/octet-stream" };
  for (const header of Object.entries(headers)) request.setRequestHeader(...header);
  showProgress("Uploading", 0);
  request.upload.onprogress = (event) => showProgress("Uploading", event.loaded / (event.total || 1));
  request.upload.onload = () => showProgress("Reading");
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  return answerOf(request.status, request.response);
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function showDataset() {
  const { columns, warnings } = dataset;
  byId("facts").textContent = describeReading(dataset);
  byId("warnings").replaceChildren(...warnings.map((warning) => element("li", warning.message)));
  const rows = columns.slice(0, MOST_COLUMNS).map((column) => {
    const use = Object.assign(element("input"), { type: "checkbox", checked: true, value: column.name });
    use.ariaLabel = `Use ${column.name}`;
    const cells = [use, column.name, column.type, describeColumn(column)];
    return element("tr", ...cells.map((cell) => element("td", cell)));
  });
  byId("columns").replaceChildren(...rows);
  const more = columns.length - rows.length;
  byId("more-columns").textContent = more ? `${more.toLocaleString("en")} more columns are not shown.` : "";
  const target = byId("target");
  target.replaceChildren(new Option("Choose a column", ""));
  for (const { name } of columns) target.add(new Option(name, name));
  byId("reading").hidden = byId("train").hidden = false;
}

async function train() {
  const target = byId("target").value;
  const unused = [...document.querySelectorAll("#columns input:not(:checked)")].map((box) => box.value);
  const spec = {
    type: byId("type").value,
    target,
    cv: {}, // A GAM is measured on folds only if asked.
    name: byId("name").value.trim() || null,
    exclude: unused.filter((name) => name !== target),
    holdout: byId("holdout").checked ? 0.25 : null,
  };
  showProgress("Training", 0);
  const headers = { Prefer: "respond-async" };
  let job = await call("POST", "/models", { headers, json: { dataset: dataset.id, spec } });
  const path = `/jobs/${job.id}`;
  Object.assign(byId("cancel"), { hidden: false, onclick: () => call("DELETE", path) });
  while (!job.finished_at) {
    showProgress(job.state === "queued" ? "Waiting for a worker" : "Training", job.progress);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    job = await call("GET", path);
  }
  if (!job.model) throw new Error(job.error?.detail ?? "The training was cancelled.");
  dataset.trained = byId("cancel").hidden = true;
  showProgress("Drawing the report");
  const report = `/models/${job.model}/report`;
  await call("GET", report); // It is stored once it is drawn, so the page then opens at once.
  location.assign(root + report);
}
