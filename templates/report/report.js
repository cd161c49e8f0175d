// Puts the page's charts and structures in their boxes, and links them.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const rows = [...document.querySelectorAll("tr[data-entry]")];
const charts = [],
  viewers = {};

function showEntry(index) {
  const entry = data.entries[index];
  byId("shown").textContent = entry.title;
  byId("facts").textContent = entry.facts;
  byId("files").replaceChildren();
  for (const [kind, name, text] of entry.files)
    button(byId("files"), kind, `Save ${name}`, () => download(text, name));
  if (viewers.shown) viewers.shown.show(entry.scene, entry.stem);
  else showChain(entry.labels);
  rows.forEach((row) => row.classList.toggle("chosen", Number(row.dataset.entry) === index));
  charts.forEach((chart) => chart.showOpened(index));
}

// A pattern that has no structure.
function showChain(labels) {
  byId("chain").replaceChildren();
  labels.forEach((species, position) => {
    const [label, colour] = data.species[species],
      link = add(byId("chain"), "li", { style: `border-color:${colour}` });
    add(link, "small", {}, position);
    link.append(label);
  });
}

const links = {
  open(index) {
    showEntry(index);
    byId("shown").parentElement.scrollIntoView({ block: "nearest" });
  },
  point(position) {
    if (data.charts.sites)
      [...charts, ...Object.values(viewers)].forEach((each) => each.pointAt(position));
  },
};

for (const [id, spec] of Object.entries(data.charts))
  charts.push(new Chart(byId(id), spec, `${data.stem}-${id}`, links));
if (data.overlay) {
  viewers.overlay = new Viewer(byId("overlay"), links, true);
  viewers.overlay.show(data.overlay, `${data.stem}-overlay`);
}
if (byId("structure")) viewers.shown = new Viewer(byId("structure"), links, !data.has_cells);
if (data.entries.length) showEntry(0);
for (const row of rows) row.addEventListener("click", () => links.open(Number(row.dataset.entry)));
byId("host")?.addEventListener("click", () => download(data.host, `${data.stem}-host.cif`));
