// The drop zone: gathers files and folders, leaves out what cannot be a run's records, and sends the rest.

const form = document.querySelector("form.drop");
const zone = form.querySelector(".zone");
const sent = form.elements.files;
const submit = form.querySelector("button.primary");
const clear = form.querySelector("button.clear");
const report = form.querySelector(".chosen");

const MIB = 2 ** 20;
const PART_OVERHEAD = 200; // a file's headers in the request

// The hub's own rules. Following them here saves walking, and sending, a run's whole work folder.
const rules = JSON.parse(document.getElementById("folder-rules").textContent);
const FOREIGN = new RegExp(rules.foreignFolders, "s");
const DATA = new RegExp(rules.dataFiles, "i");
const RECORDS = new RegExp(rules.largeRecords, "i");

const isForeignFolder = (parent, name) => FOREIGN.test(`${parent}/${name}`);

function isUnrelated({ path, file }) {
  const folders = path.split("/").slice(0, -1);
  if (!folders.length) return false; // chosen by name
  if (folders.some((name, depth) => depth > 0 && isForeignFolder(folders[depth - 1], name))) return true;
  if (folders.some((name) => rules.hiddenFolders.includes(name))) return false;
  if (file.name.startsWith(".") || DATA.test(file.name)) return true;
  return file.size > rules.largeBytes && !RECORDS.test(file.name);
}

async function* walk(entry) {
  if (entry.isFile) {
    // A link to nothing cannot be opened, and holds no records.
    const file = await new Promise((resolve) => entry.file(resolve, () => resolve(null)));
    if (file) yield { path: entry.fullPath.slice(1), file };
    return;
  }
  const reader = entry.createReader();
  const next = () => new Promise((resolve) => reader.readEntries(resolve, () => resolve([])));
  for (let children = await next(); children.length; children = await next()) {
    for (const child of children) {
      if (child.isFile || !isForeignFolder(entry.name, child.name)) yield* walk(child);
    }
  }
}

const sizeOf = (files) => files.reduce((sum, { file }) => sum + file.size, 0);
const spelled = (bytes) => (bytes < MIB ? `${Math.ceil(bytes / 1024)} KiB` : `${(bytes / MIB).toFixed(1)} MiB`);
const counted = (files) => `${files.length.toLocaleString("en")} file${files.length === 1 ? "" : "s"}`;

function element(name, text, ...children) {
  const made = document.createElement(name);
  made.append(text, ...children);
  return made;
}

function listing(title, files) {
  const largest = [...files].sort((first, second) => second.file.size - first.file.size).slice(0, 100);
  const items = largest.map(({ path, file }) => element("li", `${path} (${spelled(file.size)})`));
  return element("details", "", element("summary", title), element("ul", "", ...items));
}

function refusal(files) {
  if (!files.length) return "None of these files can be a run's records.";
  const { mostBytes, mostFiles } = form.dataset;
  const bytes = files.reduce((sum, { path }) => sum + encodeURIComponent(path).length + PART_OVERHEAD, sizeOf(files));
  if (bytes <= mostBytes && files.length <= mostFiles) return "";
  const limit = `${mostBytes / MIB} MiB and ${Number(mostFiles).toLocaleString("en")} files`;
  return `This is over the limit of ${limit}. Choose only the run's records, or use the tracehub command.`;
}

const chosen = new Map(); // by path
let drops = 0;

function add(found) {
  drops += 1;
  const differs = ({ path, file }) => {
    const earlier = chosen.get(path)?.file ?? file;
    return earlier.size !== file.size || earlier.lastModified !== file.lastModified;
  };
  // Two runs' files often have the same names, and only a folder keeps them apart.
  const folder = found.some(differs) ? `drop ${drops}/` : "";
  for (const each of found) {
    chosen.set(folder + each.path, { path: folder + each.path, file: each.file, unrelated: isUnrelated(each) });
  }
  show();
}

function show() {
  const files = [...chosen.values()].filter((each) => !each.unrelated);
  const unrelated = [...chosen.values()].filter((each) => each.unrelated);
  const cause = refusal(files);
  const transfer = new DataTransfer();
  for (const { path, file } of cause ? [] : files) transfer.items.add(new File([file], encodeURIComponent(path)));
  sent.files = transfer.files;
  report.replaceChildren();
  if (files.length) report.append(listing(`${counted(files)} to send, ${spelled(sizeOf(files))}`, files));
  if (unrelated.length) report.append(listing(`${counted(unrelated)} left out as unrelated`, unrelated));
  if (cause && drops) report.append(Object.assign(element("p", cause), { className: "notice error" }));
  submit.hidden = Boolean(cause);
  clear.hidden = !drops;
  if (!cause) submit.focus();
}

form.elements.encoded_paths.value = "1";
form.querySelector(".plain").hidden = submit.hidden = true;
form.querySelector(".actions").hidden = false;

for (const button of form.querySelectorAll("[data-opens]")) {
  const picker = document.getElementById(button.dataset.opens);
  button.addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    add([...picker.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
    picker.value = ""; // or choosing the same files again would be no change
  });
}

// The whole page takes the drop: a near miss would otherwise make the browser open the file.
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  zone.classList.add("over");
});
document.addEventListener("dragleave", () => zone.classList.remove("over"));
document.addEventListener("drop", async (event) => {
  event.preventDefault();
  zone.classList.remove("over");
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const dropped = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  report.textContent = "Looking through the files…";
  const found = [];
  for (const [entry, file] of dropped) {
    if (entry?.isDirectory) for await (const each of walk(entry)) found.push(each);
    else found.push({ path: file.name, file });
  }
  add(found);
});

clear.addEventListener("click", () => {
  chosen.clear();
  drops = 0;
  show();
});

form.addEventListener("submit", () => {
  submit.disabled = true;
  report.append(Object.assign(element("progress", ""), { ariaLabel: "Sending" }));
});
addEventListener("pageshow", () => {
  submit.disabled = false;
  report.querySelector("progress")?.remove();
});
