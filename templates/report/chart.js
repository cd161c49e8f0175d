// Draws a `Chart` of charts.py, and lets mouse, finger and keys go through its points.

const significant = (value) => String(+value.toPrecision(7));

function drawDot(parent, { shape, size }, colour, x, y) {
  const [stroke, r] = [{ fill: "none", stroke: colour, "stroke-width": 1.3 }, size / 2];
  if (shape === "tick") return add(parent, "path", { d: `M${x} ${y - r}v${size}`, ...stroke });
  if (shape === "square") return add(parent, "rect", { x: x - r, y: y - r, width: size, height: size, fill: colour });
  if (shape === "diamond") return add(parent, "path", { d: `M${x} ${y - r}l${r} ${r}l${-r} ${r}l${-r} ${-r}z`, ...stroke });
  return add(parent, "circle", { cx: x, cy: y, r, ...(shape === "ring" ? stroke : { fill: colour }) });
}

const strokeOf = ({ colour, width, dashed }) =>
  ({ stroke: colour, "stroke-width": width, "stroke-dasharray": dashed ? "5 4" : null, fill: "none" });

const SIGNS = {
  dots: (layer) => (parent, x, y) => drawDot(parent, { ...layer, size: Math.max(layer.size, 7) }, layer.colour, x, y),
  line: (layer) => (parent, x, y) => add(parent, "path", { d: `M${x - 8} ${y}h16`, ...strokeOf(layer) }),
  boxes: (layer) => (parent, x, y) => drawDot(parent, { shape: "square", size: 11 }, layer.colour, x, y),
};

class Chart extends Figure {
  // `links` has `open(entry)` for a point with a structure, and `point(position)` for a site's bar.
  constructor(box, spec, fileName, links) {
    const opens = spec.layers.some((layer) => layer.opens?.some((entry) => entry !== null));
    const keys = `Arrow keys go through the points${opens ? ", Enter opens one" : ""}; +, − and 0 zoom.`;
    const which = spec.layers.some((layer) => layer.opens?.includes(null)) ? "one of the best" : "a point";
    super(box, fileName, spec.hint || (opens ? `Choose ${which} to open it.` : "Point at a mark to read it."), keys);
    Object.assign(this, { spec, links, ranges: null, current: null, opened: null, targets: [] });
    this.addTools();
    const { svg } = this;
    svg.addEventListener("pointerdown", (event) => {
      this.dragStart = event.pointerType === "mouse" && !event.button ? this.place(event) : null;
      if (this.dragStart) svg.setPointerCapture(event.pointerId);
    });
    svg.addEventListener("pointermove", (event) => {
      const [from, to] = [this.dragStart, this.place(event)];
      if (!from || !event.buttons) return this.choose(this.nearest(to));
      this.pointer.replaceChildren();
      add(this.pointer, "path", { d: `M${from.x} ${from.y}H${to.x}V${to.y}H${from.x}z`, fill: "#1f62b522" });
    });
    svg.addEventListener("click", (event) => {
      const [from, to] = [this.dragStart, this.place(event)];
      this.dragStart = null;
      if (from && Math.min(Math.abs(to.x - from.x), Math.abs(to.y - from.y)) > 8) return this.zoomToBox(from, to);
      this.choose(this.nearest(to));
      this.open();
    });
    this.resize(box.clientWidth);
  }

  get wholeRanges() {
    const all = (key) => this.spec.layers.filter((layer) => !layer.is_backdrop)
      .flatMap((layer) => [...(layer.at_top && key === "y" ? [] : layer[key]), ...(layer[`${key}_end`] ?? [])]);
    return { x: rangeOf(this.spec.x, all("x")), y: rangeOf(this.spec.y, all("y")) };
  }

  draw() {
    const { spec, svg, width } = this;
    this.begin(Math.round(Math.min(spec.equal ? 440 : 340, Math.max(280, (spec.equal ? 0.95 : 0.62) * width))));
    const named = spec.layers.filter((layer) => layer.name && layer.x.length);
    let top = this.legend(named.map((layer) => [layer.name, SIGNS[layer.kind](layer)]));
    if (spec.scale) top = this.drawScale(top);
    const bands = spec.bands ?? [];
    const frame = (this.frame = drawAxes(svg, spec, this.ranges ?? this.wholeRanges, width, this.height, top + 8 + 19 * bands.length));
    bands.forEach((band, row) => this.drawBand(band, top + 4 + 19 * row));
    const clip = add(add(svg, "clipPath", { id: `${this.box.id}-frame` }), "rect");
    const area = { x: frame.left, y: frame.top, width: frame.right - frame.left, height: frame.bottom - frame.top };
    for (const [name, value] of Object.entries(area)) clip.setAttribute(name, value);
    this.targets = [];
    for (const layer of spec.layers) {
      const clipped = layer.kind === "line" || layer.kind === "boxes" ? `url(#${this.box.id}-frame)` : null;
      this[layer.kind](add(svg, "g", { "clip-path": clipped, "data-layer": layer.name || null }), layer);
    }
    this.targets.sort((a, b) => a.x - b.x || a.y - b.y);
    this.pointer = add(svg, "g", { class: "pointer", "pointer-events": "none" });
    this.current = this.targets.find(({ layer, n }) => layer === this.current?.layer && n === this.current.n);
    this.mark();
  }

  drawScale(top) {
    const { title, low, high, colours } = this.spec.scale, group = add(this.svg, "g", { "font-size": 11 });
    const ends = widthOf(low, 11) + widthOf(high, 11) + 88, text = shortened(title, this.width - ends - 8, 11);
    const start = widthOf(text, 11) + widthOf(low, 11) + 14;
    add(group, "text", { x: 2, y: top + 13, fill: FAINT }, text);
    add(group, "text", { x: start - 4, y: top + 13, "text-anchor": "end" }, low);
    colours.forEach((fill, n) => add(group, "rect", { x: start + (72 * n) / colours.length, y: top + 4, width: 72 / colours.length + 0.5, height: 10, fill }));
    add(group, "text", { x: start + 76, y: top + 13 }, high);
    return top + 18;
  }

  // A row of brackets above the frame, each with the longest of its names that fits.
  drawBand(band, y) {
    const { frame } = this, group = add(this.svg, "g", { class: "band", "text-anchor": "middle", "font-size": 11, fill: FAINT });
    for (const [start, end, names] of band) {
      const [left, right] = [Math.max(frame.x(start), frame.left) + 1, Math.min(frame.x(end), frame.right) - 1];
      if (right <= left) continue;
      add(group, "path", { d: `M${left} ${y + 18}v-4H${right}v4`, stroke: RULE, fill: "none" });
      add(group, "text", { x: (left + right) / 2, y: y + 10 }, names.find((name) => widthOf(name, 11) <= right - left) ?? "");
    }
  }

  isInside(x, y) {
    const { left, right, top, bottom } = this.frame;
    return x >= left - 1 && x <= right + 1 && y >= top - 1 && y <= bottom + 1;
  }

  dots(group, layer) {
    const { frame } = this;
    layer.x.forEach((value, n) => {
      const [x, y] = [frame.x(value), layer.at_top ? frame.top + 5 : frame.y(layer.y[n])];
      if (value === null || (layer.y[n] === null && !layer.at_top) || !this.isInside(x, y)) return;
      if (layer.errors?.[n]) {
        const [from, to] = [-1, 1].map((side) => Math.min(Math.max(frame.y(layer.y[n] + side * layer.errors[n]), frame.top), frame.bottom));
        group.prepend(add(group, "path", { d: `M${x} ${from}V${to}`, stroke: "#ccd5de" }));
      }
      drawDot(group, layer, layer.colours?.[n] ?? layer.colour, x, y);
      this.targets.push({ x, y, layer, n });
    });
  }

  line(group, layer) {
    const { frame } = this;
    let d = "", isDown = false;
    layer.x.forEach((value, n) => {
      if (value === null || layer.y[n] === null) return void (isDown = false);
      const [x, y] = [frame.x(value), frame.y(layer.y[n])];
      d += !isDown ? `M${x} ${y}` : layer.steps ? `H${x}V${y}` : `L${x} ${y}`;
      isDown = true;
      if (layer.is_read && this.isInside(x, y)) this.targets.push({ x, y, layer, n });
    });
    if (layer.spans) d = layer.spans === "x" ? `M${frame.left} ${frame.y(layer.y[0])}H${frame.right}` : `M${frame.x(layer.x[0])} ${frame.top}V${frame.bottom}`;
    if (layer.fill && d) add(group, "path", { d: `${d}V${frame.y(0)}H${frame.x(layer.x[0])}z`, fill: layer.fill });
    add(group, "path", { d, ...strokeOf(layer), "stroke-linejoin": "round" });
  }

  // A side that is null lies at the frame's edge.
  boxes(group, layer) {
    const { frame } = this;
    const sides = (key, n) => [layer[key][n] ?? frame.ranges[key][0], layer[`${key}_end`][n] ?? frame.ranges[key][1]]
      .map(frame[key]).sort((a, b) => a - b);
    layer.x.forEach((_, n) => {
      const [[left, right], [top, bottom]] = [sides("x", n), sides("y", n)];
      const [x, y, fill] = [(left + right) / 2, (top + bottom) / 2, layer.colours?.[n] ?? layer.colour];
      const area = { x: left, y: top, width: right - left, height: bottom - top };
      add(group, "rect", { ...area, fill, stroke: area.width > 4 && !layer.is_backdrop ? "white" : null });
      const text = layer.texts?.[n];
      if (text && widthOf(text, 11) < area.width - 3) add(group, "text", { x, y: y + 4, "text-anchor": "middle", "font-size": 11, fill: inkOn(fill) }, text);
      if (!layer.is_backdrop && x >= frame.left && x <= frame.right) this.targets.push({ x, y, area, layer, n });
    });
  }

  // Each at the outermost free place round its point. One with none is left out.
  labels(group, layer) {
    const taken = this.targets.filter((target) => target.layer.size > 8).map(({ x, y }) => [x - 4, x + 4, y - 4, y + 4]);
    layer.texts.forEach((text, n) => {
      const [x, y, half] = [this.frame.x(layer.x[n]), this.frame.y(layer.y[n]), widthOf(text, 11) / 2];
      if (!this.isInside(x, y)) return;
      const away = [x - this.frame.x(layer.centre[0]), y - this.frame.y(layer.centre[1])];
      const outwards = ([dx, dy]) => (dx * away[0] + dy * away[1]) / Math.hypot(dx, dy);
      const spot = [[0, 16], [0, -16], [half + 10, 0], [-half - 10, 0], [half + 4, 14], [-half - 4, 14]]
        .sort((a, b) => outwards(b) - outwards(a))
        .map(([dx, dy]) => [x + dx - half, x + dx + half, y + dy - 6, y + dy + 6])
        .find(([a, b, c, d]) => this.isInside(a, c) && this.isInside(b, d) && taken.every(([e, f, g, h]) => b + 2 < e || a > f + 2 || d < g || c > h));
      if (!spot) return;
      taken.push(spot);
      add(group, "text", { x: spot[0], y: spot[3] - 2, "font-size": 11, stroke: "white", "stroke-width": 3, "paint-order": "stroke" }, text);
    });
  }

  // Of points that overlap, one that opens a structure wins.
  nearest({ x, y }) {
    let [found, least] = [null, 24];
    for (const target of this.targets) {
      const { area } = target, opens = target.layer.opens?.[target.n] != null;
      const gap = Math.hypot(Math.max(Math.abs(x - target.x) - (area?.width ?? 0) / 2, 0), Math.max(Math.abs(y - target.y) - (area?.height ?? 0) / 2, 0));
      const distance = gap - 2 * opens - (target.layer.size ?? 0) / 2;
      if (distance < least) [found, least] = [target, distance];
    }
    return found;
  }

  choose(target) {
    if (target === this.current) return;
    this.current = target;
    this.say(target && this.describe(target));
    if (this.spec.has_sites) this.links.point(target ? target.layer.positions[target.n] : null);
    this.mark();
  }

  describe({ layer, n }) {
    if (layer.notes) return layer.notes[n];
    const name = layer.trials ? `Trial ${layer.trials[n]}` : layer.name;
    if (layer.at_top) return `${name} ${layer.name}`;
    return `${name}: ${["y", "x"].map((key) => `${this.spec[key].title} ${significant(layer[key][n])}`).join("; ")}`;
  }

  open() {
    const entry = this.current?.layer.opens?.[this.current.n];
    if (entry != null) this.links.open(entry);
  }

  mark() {
    const { pointer, frame, current } = this, ring = { fill: "none", stroke: POINTER, "stroke-width": 2 };
    pointer.replaceChildren();
    const opened = this.opened !== null && this.targets.findLast(({ layer, n }) => layer.opens?.[n] === this.opened);
    if (opened) add(pointer, "circle", { cx: opened.x, cy: opened.y, r: 8, ...ring, stroke: INK, "stroke-width": 1.5 });
    if (this.spec.has_sites) {
      const bar = this.targets.find(({ layer, n }) => layer.positions[n] === this.position);
      if (bar) add(pointer, "rect", { ...bar.area, y: frame.top, height: frame.bottom - frame.top, ...ring });
    } else if (current?.area) add(pointer, "rect", { ...current.area, ...ring });
    else if (current) add(pointer, "circle", { cx: current.x, cy: current.y, r: 7, ...ring });
  }

  showOpened(entry) {
    this.opened = entry;
    this.mark();
  }

  pointAt(position) {
    if (!this.spec.has_sites) return;
    this.position = position;
    const bar = this.targets.find(({ layer, n }) => layer.positions[n] === position);
    this.say(bar && this.describe(bar));
    this.mark();
  }

  // Sideways through the marked points, such as the front, and up or down through all.
  press(key) {
    if (key === "Enter") return this.open(), true;
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[key];
    if (!step || !this.targets.length) return false;
    const { targets, current } = this, onlyMarked = /Left|Right/.test(key) && targets.some(({ layer }) => layer.is_marked);
    const at = Math.max(targets.indexOf(current), step > 0 ? -1 : 0);
    const ahead = step > 0 ? [...targets.slice(at + 1), ...targets] : [...targets, ...targets.slice(0, at)].reverse();
    this.choose(ahead.find(({ layer, x }) => (!onlyMarked || layer.is_marked) && !(this.spec.has_sites && x === current?.x)) ?? current);
    return true;
  }

  zoom(factor) {
    const { frame, current } = this;
    const about = (key, centre) => frame.ranges[key].map((end) => centre + (end - centre) / factor);
    const [x, y] = current ? [current.x, current.y] : [(frame.left + frame.right) / 2, (frame.top + frame.bottom) / 2];
    this.setRanges(about("x", frame.xAt(x)), about("y", frame.yAt(y)));
  }

  zoomToBox(from, to) {
    const { xAt, yAt } = this.frame;
    this.setRanges([Math.min(from.x, to.x), Math.max(from.x, to.x)].map(xAt), [Math.max(from.y, to.y), Math.min(from.y, to.y)].map(yAt));
  }

  setRanges(x, y) {
    this.ranges = { x, y: this.spec.y.ticks ? this.wholeRanges.y : y };
    this.draw();
  }

  reset() {
    this.ranges = null;
    this.draw();
  }
}
