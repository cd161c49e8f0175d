// Draws a scene of scenes.py as balls and sticks, the farthest first.

const QUICK_ABOVE = 400; // atoms; a larger scene is plain while it is dragged
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [0, 1, 2].map((k) => a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3]);
const unit = (a) => a.map((part) => part / Math.hypot(...a));
const mix = (a, b, share) => a.map((part, k) => part + share * (b[k] - part));

class Viewer extends Figure {
  constructor(box, links, hasNumbers) {
    const keys = "Arrow keys rotate; n and p go through the sites; +, − and 0 zoom.";
    super(box, "", "Drag to rotate. Point at an atom to name it.", keys);
    Object.assign(this, { links, scene: null, position: null, hasNumbers });
    [..."abc"].forEach((name, axis) => button(this.tools, name, `Look along ${name}`, () => this.lookAlong(axis)));
    const numbers = button(this.tools, "123", "Show the sites' numbers", () => {
      numbers.ariaPressed = this.hasNumbers = !this.hasNumbers;
      this.draw();
    });
    numbers.ariaPressed = hasNumbers;
    this.addTools();
    const { svg } = this;
    // A finger that starts up or down scrolls the page, and so does the wheel without Ctrl.
    svg.addEventListener("pointerdown", (event) => {
      this.grip = this.place(event);
      svg.setPointerCapture(event.pointerId);
      this.choose(this.atomAt(this.grip));
    });
    svg.addEventListener("pointermove", (event) => {
      const [from, to] = [this.grip, this.place(event)];
      if (!from) return this.choose(this.atomAt(to));
      this.grip = to;
      this.rotate((to.x - from.x) / 90, (to.y - from.y) / 90);
    });
    svg.addEventListener("lostpointercapture", () => {
      this.grip = null;
      if (this.isPlain) this.draw();
    });
    svg.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.1 : 1 / 1.1);
    }, { passive: false });
    this.width = box.clientWidth;
  }

  show(scene, fileName) {
    const isAlike = this.scene && scene.cell.flat().every((part, n) => Math.abs(part - this.scene.cell.flat()[n]) < 1);
    Object.assign(this, { scene, fileName, site: null });
    this.say();
    isAlike ? this.draw() : this.reset();
  }

  reset() {
    this.look([[1, 0, 0], [0, 1, 0], [0, 0, 1]]);
  }

  // `axes` are the screen's right, up and out, in the scene.
  look(axes) {
    Object.assign(this, { axes, fitted: axes, magnified: 1, centre: [0, 0, 0] });
    this.draw();
  }

  lookAlong(axis) {
    const out = unit(this.scene.cell[axis]), level = Math.abs(out[0]) < 0.8 ? [1, 0, 0] : [0, 0, -1];
    const nearest = this.scene.cell.filter((_, k) => k !== axis).map(unit).sort((a, b) => Math.abs(dot(b, level)) - Math.abs(dot(a, level)))[0];
    const front = out.map((part) => (out[0] + out[1] + out[2] < 0 ? -part : part));
    const up = unit(cross(front, nearest.map((part) => part * Math.sign(dot(nearest, level) || 1))));
    this.look([cross(up, front), up, front]);
  }

  rotate(sideways, down) {
    const turned = (a, b, angle) => [
      a.map((part, k) => Math.cos(angle) * part + Math.sin(angle) * b[k]),
      b.map((part, k) => Math.cos(angle) * part - Math.sin(angle) * a[k]),
    ];
    const [right, between] = turned(this.axes[0], this.axes[2], sideways);
    const [up, out] = turned(this.axes[1], between, -down);
    this.axes = [right, up, out];
    this.frameWanted ||= requestAnimationFrame(() => ((this.frameWanted = 0), this.draw()));
  }

  // Towards the chosen atom, if there is one.
  zoom(factor) {
    const atom = this.scene.atoms.find((each) => each[4] === this.site);
    if (atom) this.centre = mix(this.centre, atom, 1 - 1 / factor);
    this.magnified *= factor;
    this.draw();
  }

  press(key) {
    const turn = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
    if (turn) this.rotate(...turn.map((sign) => (sign * Math.PI) / 18));
    const step = { n: 1, p: -1 }[key], count = this.scene.sites.length;
    if (step) this.choose(((this.site ?? (step > 0 ? -1 : 0)) + step + count) % count);
    return Boolean(turn || step);
  }

  get corners() {
    const { cell, origin } = this.scene;
    return Array.from({ length: 8 }, (_, bits) => [0, 1, 2].map((k) => cell.reduce((sum, vector, axis) => sum + ((bits >> axis) & 1) * vector[k], origin[k])));
  }

  draw() {
    const { scene, svg, width, corners } = this;
    if (!scene) return;
    this.begin(Math.round(Math.min(340, Math.max(280, 0.62 * width))));
    const top = this.legend(scene.legend.map(([name, colour, isVacant]) => [name, (parent, x, y) => this.drawSlices(parent, [[colour, 1]], isVacant, x, y, 6)]));
    const reach = (k) => Math.max(...[...corners, ...scene.atoms].map((point) => Math.abs(dot(this.fitted[k], point)) + (point[3] ?? 0)));
    const scale = this.magnified * Math.min((width / 2 - 22) / reach(0), ((this.height - top) / 2 - 20) / reach(1), 42);
    const middle = [width / 2, (this.height + top) / 2];
    const project = (point) => {
      const [x, y, z] = this.axes.map((axis) => scale * (dot(axis, point) - dot(axis, this.centre)));
      return [middle[0] + x, middle[1] - y, z];
    };
    const shine = add(svg, "radialGradient", { id: `${this.box.id}-shine`, fx: "0.33", fy: "0.28" });
    for (const [offset, colour, opacity] of [[0, "white", 0.6], [0.55, "white", 0], [0.6, "black", 0], [1, "black", 0.28]]) {
      add(shine, "stop", { offset, "stop-color": colour, "stop-opacity": opacity });
    }
    this.isPlain = Boolean(this.grip) && scene.atoms.length > QUICK_ABOVE;
    this.balls = scene.atoms.map((atom) => ({ at: project(atom), radius: scale * atom[3], site: atom[4] }));
    const group = add(svg, "g", { class: "scene", "text-anchor": "middle" });
    const pieces = [...this.balls.map((ball) => [ball.at[2], () => this.drawBall(group, ball)]), ...this.sticks(group, scale), ...this.edges(group, corners.map(project))];
    pieces.sort((a, b) => a[0] - b[0]).forEach(([, paint]) => paint());
    svg.append(svg.querySelector(".key"));
    this.pointer = add(svg, "g", { class: "pointer" });
    this.mark();
  }

  // Each half of a bond starts at its ball's surface, so that it hides the right part of it.
  sticks(group, scale) {
    const halves = this.isPlain ? [] : this.scene.bonds.flatMap(([a, b]) => [[a, b], [b, a]]);
    return halves.map(([from, to]) => {
      const [{ at, radius, site }, far] = [this.balls[from], this.balls[to].at];
      const [start, end] = [Math.min(0.95 * radius / Math.hypot(...at.map((part, k) => part - far[k])), 0.5), 0.505].map((share) => mix(at, far, share));
      const ends = { x1: start[0], y1: start[1], x2: end[0], y2: end[1] };
      return [(start[2] + end[2]) / 2, () => {
        add(group, "line", { ...ends, stroke: "#7d8b99", "stroke-width": 0.13 * scale + 1 });
        add(group, "line", { ...ends, stroke: this.scene.sites[site].slices[0][0], "stroke-width": 0.13 * scale });
      }];
    });
  }

  // In short pieces, which pass behind some atoms and before others. Each axis's outermost is named.
  edges(group, corners) {
    return [0, 1, 2].flatMap((axis) => {
      const edges = corners.flatMap((corner, bits) => ((bits >> axis) & 1 ? [] : [[corner, corners[bits | (1 << axis)]]]));
      const along = [0, 1].map((k) => edges[0][1][k] - edges[0][0][k]), length = Math.hypot(...along);
      const normal = [along[1], -along[0]].map((part) => (part / length) * Math.sign(along[0] - along[1] || 1) * -1);
      const [x, y] = edges.map(([a, b]) => mix(a, b, 0.5)).sort((a, b) => (b[0] - a[0]) * normal[0] + (b[1] - a[1]) * normal[1])[0];
      const isFree = (gap) => this.balls.every(({ at, radius }) => Math.hypot(x + gap * normal[0] - at[0], y + gap * normal[1] - at[1]) > radius + 6);
      const aside = [11, 18, 25, 32, 39].find(isFree) ?? 0;
      const name = () => add(group, "text", { x: x + aside * normal[0], y: y + aside * normal[1] + 4, fill: FAINT, "font-style": "italic", stroke: "white", "stroke-width": 3, "paint-order": "stroke" }, "abc"[axis]);
      const pieces = edges.flatMap(([a, b]) => Array.from({ length: 8 }, (_, n) => {
        const [start, end] = [mix(a, b, n / 8), mix(a, b, (n + 1) / 8)];
        return [Math.min(start[2], end[2]) - 1, () => add(group, "line", { x1: start[0], y1: start[1], x2: end[0], y2: end[1], stroke: RULE })];
      }));
      return length > 12 ? [...pieces, [Infinity, name]] : pieces;
    });
  }

  drawBall(group, { at: [x, y], radius, site }) {
    const { slices, number, is_vacant } = this.scene.sites[site];
    this.drawSlices(group, slices, is_vacant, x, y, radius);
    if (this.isPlain) return;
    if (!is_vacant) add(group, "circle", { cx: x, cy: y, r: radius, fill: `url(#${this.box.id}-shine)` });
    const size = Math.min(11, (2.9 * radius) / Math.max(String(number).length, 2));
    if (!this.hasNumbers || number === null || size < 6.5) return;
    const ink = inkOn(slices[0][0]), halo = slices.length > 1 ? { stroke: slices[0][0], "stroke-width": 2, "paint-order": "stroke" } : {};
    add(group, "text", { x, y: y + 0.36 * size, "font-size": size, fill: ink, class: "number", ...halo }, number);
  }

  // `slices` are [colour, share], the largest first.
  drawSlices(parent, slices, isVacant, x, y, r) {
    const rim = { stroke: "#4a5867", "stroke-width": 0.7, "stroke-dasharray": isVacant ? "3 2" : null };
    add(parent, "circle", { cx: x, cy: y, r, fill: slices[0][0], "fill-opacity": isVacant ? 0.6 : null, ...rim });
    const onRim = (share) => `${(x + r * Math.sin(2 * Math.PI * share)).toFixed(1)} ${(y - r * Math.cos(2 * Math.PI * share)).toFixed(1)}`;
    let start = slices[0][1];
    for (const [fill, share] of slices.slice(1)) {
      add(parent, "path", { d: `M${x} ${y}L${onRim(start)}A${r} ${r} 0 0 1 ${onRim((start += share))}z`, fill, class: "slice" });
    }
  }

  atomAt({ x, y }) {
    const gap = ({ at, radius }) => Math.hypot(at[0] - x, at[1] - y) - radius;
    const [under] = this.balls.filter((ball) => gap(ball) <= 0).sort((a, b) => b.at[2] - a.at[2]);
    return (under ?? this.balls.find((ball) => gap(ball) < 6))?.site ?? null;
  }

  choose(site) {
    if (site === this.site) return;
    this.links.point(this.scene.sites[site]?.position ?? null);
    this.site = site;
    this.say(this.scene.sites[site]?.note);
    this.mark();
  }

  pointAt(position) {
    const site = position === null ? -1 : this.scene.sites.findIndex((each) => each.position === position);
    this.site = site < 0 ? null : site;
    this.say(this.scene.sites[site]?.note);
    this.mark();
  }

  // Rings on the chosen site, its images and the rest of its group, even where they are hidden.
  mark() {
    const { sites } = this.scene, position = sites[this.site]?.position ?? -1;
    this.pointer.replaceChildren();
    for (const { at, radius } of this.balls.filter(({ site }) => site === this.site || sites[site].position === position)) {
      add(this.pointer, "circle", { cx: at[0], cy: at[1], r: radius + 2, fill: "none", stroke: POINTER, "stroke-width": 2.5 });
    }
  }
}
