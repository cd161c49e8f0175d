// Draws a `Chart` of charts.py, and lets mouse, finger and keys go through its points.

const significant = (value) => String(+value.toPrecision(7));

class Chart extends Figure {
  // `links` has `open(entry)` for a point with a structure, and `point(position)` for a site's bar.
  constructor(box, spec, fileName, links) {
    const opens = spec.layers.some((layer) => layer.opens?.some((entry) => entry !== null));
    const keys = `Arrow keys go through the points${opens ? ", Enter opens one" : ""}; +, − and 0 zoom.`;
    const which = spec.layers.some((layer) => layer.opens?.includes(null))
      ? "one of the best"
      : "a point";
    super(
      box,
      fileName,
      spec.hint || (opens ? `Choose ${which} to open it.` : "Point at a mark to read it."),
      keys,
    );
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
      add(this.pointer, "path", {
        d: `M${from.x} ${from.y}H${to.x}V${to.y}H${from.x}z`,
        fill: "#1f62b522",
      });
    });
    svg.addEventListener("click", (event) => {
      const [from, to] = [this.dragStart, this.place(event)];
      this.dragStart = null;
      if (from && Math.min(Math.abs(to.x - from.x), Math.abs(to.y - from.y)) > 8)
        return this.zoomToBox(from, to);
      this.choose(this.nearest(to));
      this.open();
    });
    this.resize(box.clientWidth);
  }

  get wholeRanges() {
    const all = (key) =>
      this.spec.layers
        .filter((layer) => !layer.is_backdrop)
        .flatMap((layer) => [
          ...(layer.at_top && key === "y" ? [] : layer[key]),
          ...(layer[`${key}_end`] ?? []),
        ]);
    return { x: rangeOf(this.spec.x, all("x")), y: rangeOf(this.spec.y, all("y")) };
  }

  draw() {
    const { spec, svg, width } = this;
    this.begin(
      Math.round(
        Math.min(spec.equal ? 440 : 340, Math.max(280, (spec.equal ? 0.95 : 0.62) * width)),
      ),
    );
    const named = spec.layers.filter((layer) => layer.name && layer.x.length);
    let top = this.legend(named.map((layer) => [layer.name, SIGNS[layer.kind](layer)]));
    if (spec.scale) top = drawScale(svg, spec.scale, width, top);
    const bands = spec.bands ?? [];
    const frame = (this.frame = drawAxes(
      svg,
      spec,
      this.ranges ?? this.wholeRanges,
      width,
      this.height,
      top + 8 + 19 * bands.length,
    ));
    bands.forEach((band, row) => drawBand(svg, band, frame, top + 4 + 19 * row));
    const clip = add(add(svg, "clipPath", { id: `${this.box.id}-frame` }), "rect");
    const area = {
      x: frame.left,
      y: frame.top,
      width: frame.right - frame.left,
      height: frame.bottom - frame.top,
    };
    for (const [name, value] of Object.entries(area)) clip.setAttribute(name, value);
    this.targets = [];
    for (const layer of spec.layers) {
      const clipped =
        layer.kind === "line" || layer.kind === "boxes" ? `url(#${this.box.id}-frame)` : null;
      const group = add(svg, "g", { "clip-path": clipped, "data-layer": layer.name || null });
      LAYERS[layer.kind](group, layer, frame, this.targets);
    }
    this.targets.sort((a, b) => a.x - b.x || a.y - b.y);
    this.pointer = add(svg, "g", { class: "pointer", "pointer-events": "none" });
    this.current = this.targets.find(
      ({ layer, n }) => layer === this.current?.layer && n === this.current.n,
    );
    this.mark();
  }

  // Of points that overlap, one that opens a structure wins.
  nearest({ x, y }) {
    let [found, least] = [null, 24];
    for (const target of this.targets) {
      const { area } = target,
        opens = target.layer.opens?.[target.n] != null;
      const gap = Math.hypot(
        Math.max(Math.abs(x - target.x) - (area?.width ?? 0) / 2, 0),
        Math.max(Math.abs(y - target.y) - (area?.height ?? 0) / 2, 0),
      );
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
    const { pointer, frame, current } = this,
      ring = { fill: "none", stroke: POINTER, "stroke-width": 2 };
    pointer.replaceChildren();
    const opened =
      this.opened !== null &&
      this.targets.findLast(({ layer, n }) => layer.opens?.[n] === this.opened);
    if (opened)
      add(pointer, "circle", {
        cx: opened.x,
        cy: opened.y,
        r: 8,
        ...ring,
        stroke: INK,
        "stroke-width": 1.5,
      });
    if (this.spec.has_sites) {
      const bar = this.targets.find(({ layer, n }) => layer.positions[n] === this.position);
      if (bar)
        add(pointer, "rect", {
          ...bar.area,
          y: frame.top,
          height: frame.bottom - frame.top,
          ...ring,
        });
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
    if (key === "Enter") this.open();
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[key];
    if (!step || !this.targets.length) return key === "Enter";
    const { targets, current } = this,
      onlyMarked = /Left|Right/.test(key) && targets.some(({ layer }) => layer.is_marked);
    const at = Math.max(targets.indexOf(current), step > 0 ? -1 : 0);
    const ahead =
      step > 0
        ? [...targets.slice(at + 1), ...targets]
        : [...targets, ...targets.slice(0, at)].reverse();
    this.choose(
      ahead.find(
        ({ layer, x }) =>
          (!onlyMarked || layer.is_marked) && !(this.spec.has_sites && x === current?.x),
      ) ?? current,
    );
    return true;
  }

  zoom(factor) {
    const { frame, current } = this;
    const about = (key, centre) => frame.ranges[key].map((end) => centre + (end - centre) / factor);
    const [x, y] = current
      ? [current.x, current.y]
      : [(frame.left + frame.right) / 2, (frame.top + frame.bottom) / 2];
    this.setRanges(about("x", frame.xAt(x)), about("y", frame.yAt(y)));
  }

  zoomToBox(from, to) {
    const { xAt, yAt } = this.frame;
    this.setRanges(
      [Math.min(from.x, to.x), Math.max(from.x, to.x)].map(xAt),
      [Math.max(from.y, to.y), Math.min(from.y, to.y)].map(yAt),
    );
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
