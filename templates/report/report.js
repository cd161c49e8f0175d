// Draws the figures and scenes that the page carries. Users' text is only ever set as textContent.
(() => {
  "use strict";
  const byId = (id) => document.getElementById(id);
  const { figures, scenes } = JSON.parse(byId("data").textContent);
  const point = ([x, y, z]) => ({ x, y, z });

  const axis = {
    gridcolor: "#edf0f3", linecolor: "#9aa7b4", showline: true, zeroline: false,
    ticks: "outside", tickcolor: "#9aa7b4", automargin: true, exponentformat: "power",
    minexponent: 6, title: { standoff: 10, font: { size: 13 } },
  };
  const template = {
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2733" },
      margin: { l: 56, r: 12, t: 30, b: 46 },
      legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
      hovermode: "closest",
      xaxis: { ...axis, showgrid: false },
      yaxis: axis,
    },
  };
  for (const [id, { data, layout }] of Object.entries(figures)) {
    Plotly.newPlot(byId(id), data, { ...layout, template }, {
      responsive: true,
      displaylogo: false,
      modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
      toImageButtonOptions: { format: "svg", filename: id },
    });
  }

  function addAtoms(viewer, scene, caption) {
    const atoms = scene.atoms.map(([x, y, z, radius, site], index) => {
      const [color, note, isVacancy] = scene.sites[site];
      const style = { sphere: { radius, color, opacity: isVacancy ? 0.75 : 1 } };
      if (!isVacancy) style.stick = { radius: 0.09, color };
      return { x, y, z, index, serial: index, elem: "X", note, style, bonds: [], bondOrder: [] };
    });
    for (const [first, second] of scene.bonds) {
      for (const [from, to] of [[first, second], [second, first]]) {
        atoms[from].bonds.push(to);
        atoms[from].bondOrder.push(1);
      }
    }
    // The viewer has one opacity for a whole model, and no bond leads to a vacancy.
    const isVacancy = (atom) => !atom.style.stick;
    viewer.addModel().addAtoms(atoms.filter((atom) => !isVacancy(atom)));
    viewer.addModel().addAtoms(atoms.filter(isVacancy));
    viewer.setHoverDuration(30);
    viewer.setHoverable({}, true, (atom) => (caption.value = atom.note), () => (caption.value = ""));
  }

  // Returns the cell's corners.
  function addCell(viewer, cell) {
    const at = (weights) =>
      point([0, 1, 2].map((k) => cell.reduce((sum, v, i) => sum + (weights[i] - 0.5) * v[k], 0)));
    const corners = [...Array(8).keys()].map((bits) => [bits & 1, (bits >> 1) & 1, bits >> 2]);
    const edges = viewer.addShape({ color: "#7d8b99" });
    for (const corner of corners) {
      for (const i of [0, 1, 2].filter((i) => !corner[i])) {
        const end = corner.map((weight, k) => (k === i ? 1 : weight));
        edges.addCylinder({ start: at(corner), end: at(end), radius: 0.025 });
      }
    }
    const labelled = cell.map((_, i) => {
      // Beside the middle of whichever edge along it lies farthest out, and so in free space.
      const sideways = ({ x, y }) => Math.abs(x * cell[i][1] - y * cell[i][0]) - 1e-3 * (x + y);
      const beside = (corner) =>
        at(cell.map((v, k) => (k === i ? 0.5 : corner[k] + (2.6 * corner[k] - 1.3) / Math.hypot(...v))));
      const position = corners.map(beside).reduce((a, b) => (sideways(b) > sideways(a) ? b : a));
      const look = { fontColor: "#5f6f80", fontSize: 14, showBackground: false, alignment: "center" };
      viewer.addLabel("abc"[i], { ...look, position, inFront: true });
      return position;
    });
    return [...corners.map(at), ...labelled];
  }

  // zoomTo fits a sphere, which leaves a long cell small.
  function fit(viewer, box, points) {
    viewer.zoomTo();
    viewer.setSlab(-1000, 1000);
    const [centre, unit] = viewer.modelToScreen([point([0, 0, 0]), point([1, 0, 0])]);
    const pixels = Math.hypot(unit.x - centre.x, unit.y - centre.y);
    const middle = viewer.getView();
    const reach = (key, k) => 0.8 + Math.max(...points.map((p) => Math.abs(p[key] + middle[k])));
    const wanted = Math.min(box.clientWidth / reach("x", 0), box.clientHeight / reach("y", 1)) / 2;
    viewer.zoom(wanted / pixels);
  }

  function showLegend(element, entries) {
    element.replaceChildren(...entries.map(([label, colour]) => {
      const [entry, dot] = [document.createElement("span"), document.createElement("i")];
      dot.style.background = colour;
      entry.append(dot, label);
      return entry;
    }));
  }

  // Returns a function that shows the scene of a given rank, or nothing without WebGL.
  function openViewer(name) {
    const box = byId(`view-${name}`);
    if (!box) return null;
    if (!document.createElement("canvas").getContext("webgl2")) {
      box.textContent = "This browser has WebGL turned off, so it cannot draw structures.";
      return null;
    }
    const viewer = $3Dmol.createViewer(box, {
      backgroundColor: "white", antialias: true, orthographic: true, disableFog: true,
    });
    const caption = box.appendChild(document.createElement("output"));
    let isFitted = false;
    if (name === "best") {
      byId("picture").addEventListener("click", ({ target }) => (target.href = viewer.pngURI()));
    }
    return (rank) => {
      const scene = scenes[name][rank];
      viewer.clear();
      addAtoms(viewer, scene, caption);
      const corners = addCell(viewer, scene.cell);
      if (!isFitted) fit(viewer, box, [...corners, ...scene.atoms.map(point)]);
      isFitted = true;
      viewer.render();
      showLegend(byId(`legend-${name}`), scene.legend);
    };
  }

  openViewer("sites")?.(0);
  const show = openViewer("best");
  const rows = [...document.querySelectorAll("tr[data-scene]")];
  function choose(row) {
    rows.forEach((each) => each.classList.toggle("chosen", each === row));
    byId("shown").textContent = row.dataset.title;
    show(Number(row.dataset.scene));
  }
  if (show) {
    for (const row of rows) {
      const pick = () => {
        choose(row);
        byId("shown").parentElement.scrollIntoView({ block: "nearest", behavior: "smooth" });
      };
      row.addEventListener("click", ({ target }) => target.tagName === "A" || pick());
      row.addEventListener("keydown", ({ key, target }) => key === "Enter" && target === row && pick());
    }
    choose(rows[0]);
  }
})();
