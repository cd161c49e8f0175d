// Draws each kind of `Layer` of charts.py.

function drawDot(parent, { shape, size }, colour, x, y) {
  const [stroke, r] = [{ fill: "none", stroke: colour, "stroke-width": 1.3 }, size / 2];
  if (shape === "tick") return add(parent, "path", { d: `M${x} ${y - r}v${size}`, ...stroke });
  if (shape === "square")
    return add(parent, "rect", { x: x - r, y: y - r, width: size, height: size, fill: colour });
  if (shape === "diamond")
    return add(parent, "path", {
      d: `M${x} ${y - r}l${r} ${r}l${-r} ${r}l${-r} ${-r}z`,
      ...stroke,
    });
  return add(parent, "circle", {
    cx: x,
    cy: y,
    r,
    ...(shape === "ring" ? stroke : { fill: colour }),
  });
}

const strokeOf = ({ colour, width, dashed }) => ({
  stroke: colour,
  "stroke-width": width,
  "stroke-dasharray": dashed ? "5 4" : null,
  fill: "none",
});

const SIGNS = {
  dots: (layer) => (parent, x, y) =>
    drawDot(parent, { ...layer, size: Math.max(layer.size, 7) }, layer.colour, x, y),
  line: (layer) => (parent, x, y) =>
    add(parent, "path", { d: `M${x - 8} ${y}h16`, ...strokeOf(layer) }),
  boxes: (layer) => (parent, x, y) =>
    drawDot(parent, { shape: "square", size: 11 }, layer.colour, x, y),
};

// Each adds what can be pointed at to `targets`.
const LAYERS = {
  dots(group, layer, frame, targets) {
    layer.x.forEach((value, n) => {
      const [x, y] = [frame.x(value), layer.at_top ? frame.top + 5 : frame.y(layer.y[n])];
      if (value === null || (layer.y[n] === null && !layer.at_top) || !frame.holds(x, y)) return;
      if (layer.errors?.[n]) {
        const [from, to] = [-1, 1].map((side) =>
          Math.min(Math.max(frame.y(layer.y[n] + side * layer.errors[n]), frame.top), frame.bottom),
        );
        group.prepend(add(group, "path", { d: `M${x} ${from}V${to}`, stroke: "#ccd5de" }));
      }
      drawDot(group, layer, layer.colours?.[n] ?? layer.colour, x, y);
      targets.push({ x, y, layer, n });
    });
  },

  line(group, layer, frame, targets) {
    let d = "",
      isDown = false;
    layer.x.forEach((value, n) => {
      if (value === null || layer.y[n] === null) {
        isDown = false;
        return;
      }
      const [x, y] = [frame.x(value), frame.y(layer.y[n])];
      d += !isDown ? `M${x} ${y}` : layer.steps ? `H${x}V${y}` : `L${x} ${y}`;
      isDown = true;
      if (layer.is_read && frame.holds(x, y)) targets.push({ x, y, layer, n });
    });
    if (layer.spans)
      d =
        layer.spans === "x"
          ? `M${frame.left} ${frame.y(layer.y[0])}H${frame.right}`
          : `M${frame.x(layer.x[0])} ${frame.top}V${frame.bottom}`;
    if (layer.fill && d)
      add(group, "path", { d: `${d}V${frame.y(0)}H${frame.x(layer.x[0])}z`, fill: layer.fill });
    add(group, "path", { d, ...strokeOf(layer), "stroke-linejoin": "round" });
  },

  // A side that is null lies at the frame's edge.
  boxes(group, layer, frame, targets) {
    const sides = (key, n) =>
      [layer[key][n] ?? frame.ranges[key][0], layer[`${key}_end`][n] ?? frame.ranges[key][1]]
        .map(frame[key])
        .sort((a, b) => a - b);
    layer.x.forEach((_, n) => {
      const [[left, right], [top, bottom]] = [sides("x", n), sides("y", n)];
      const [x, y, fill] = [
        (left + right) / 2,
        (top + bottom) / 2,
        layer.colours?.[n] ?? layer.colour,
      ];
      const area = { x: left, y: top, width: right - left, height: bottom - top };
      add(group, "rect", {
        ...area,
        fill,
        stroke: area.width > 4 && !layer.is_backdrop ? "white" : null,
      });
      const text = layer.texts?.[n];
      if (text && widthOf(text, 11) < area.width - 3)
        add(
          group,
          "text",
          { x, y: y + 4, "text-anchor": "middle", "font-size": 11, fill: inkOn(fill) },
          text,
        );
      if (!layer.is_backdrop && x >= frame.left && x <= frame.right)
        targets.push({ x, y, area, layer, n });
    });
  },

  // Each at the outermost free place round its point. One with none is left out.
  labels(group, layer, frame, targets) {
    const taken = targets
      .filter((target) => target.layer.size > 8)
      .map(({ x, y }) => [x - 4, x + 4, y - 4, y + 4]);
    layer.texts.forEach((text, n) => {
      const [x, y, half] = [frame.x(layer.x[n]), frame.y(layer.y[n]), widthOf(text, 11) / 2];
      if (!frame.holds(x, y)) return;
      const away = [x - frame.x(layer.centre[0]), y - frame.y(layer.centre[1])];
      const outwards = ([dx, dy]) => (dx * away[0] + dy * away[1]) / Math.hypot(dx, dy);
      const spot = [
        [0, 16],
        [0, -16],
        [half + 10, 0],
        [-half - 10, 0],
        [half + 4, 14],
        [-half - 4, 14],
      ]
        .sort((a, b) => outwards(b) - outwards(a))
        .map(([dx, dy]) => [x + dx - half, x + dx + half, y + dy - 6, y + dy + 6])
        .find(
          ([a, b, c, d]) =>
            frame.holds(a, c) &&
            frame.holds(b, d) &&
            taken.every(([e, f, g, h]) => b + 2 < e || a > f + 2 || d < g || c > h),
        );
      if (!spot) return;
      taken.push(spot);
      add(
        group,
        "text",
        {
          x: spot[0],
          y: spot[3] - 2,
          "font-size": 11,
          stroke: "white",
          "stroke-width": 3,
          "paint-order": "stroke",
        },
        text,
      );
    });
  },
};
