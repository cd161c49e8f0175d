// Ranges, ticks, titles and colour bars. An axis is as `Axis` in charts.py describes it.

function rangeOf(axis, values) {
  if (axis.range) return axis.range;
  let [low, high] = [Infinity, -Infinity];
  for (const value of axis.from_zero ? [0, ...values] : values) {
    if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) return [0, 1];
  const margin = 0.12 * (high / 2 - low / 2) || 0.01 * Math.abs(high) || 1;
  return [axis.from_zero && !low ? 0 : low - margin, high + margin];
}

// Round numbers, as [value, text].
function roundTicks([low, high], count, isWhole = false) {
  const rough = (high - low) / count,
    power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(
    power * [1, 2, 5, 10].find((times) => times * power >= 0.8 * rough),
    +isWhole,
  );
  const [last, first] = [step, Math.max(Math.abs(low), Math.abs(high))].map((x) =>
    Math.floor(Math.log10(x) + 1e-9),
  );
  const digits = (count) => Math.min(Math.max(count, 0), 16);
  const written = (value) =>
    first > 6 || first < -4
      ? value
        ? value.toExponential(digits(first - last))
        : "0"
      : value.toLocaleString("en", {
          useGrouping: first > 3,
          minimumFractionDigits: digits(-last),
          maximumFractionDigits: digits(-last),
        });
  return Array.from({ length: 40 }, (_, n) => (Math.ceil(low / step - 1e-9) + n) * step + 0)
    .filter((value) => value <= high + 1e-9 * step)
    .map((value) => [value, written(value).replace("-", "−")]);
}

function ticksOf(axis, range, count) {
  if (axis.hidden) return [];
  if (!axis.ticks) return roundTicks(range, count, axis.whole);
  return axis.ticks.filter(([value]) => value >= Math.min(...range) && value <= Math.max(...range));
}

// On two lines, if it is too long for one.
function titleLines(title, room) {
  if (widthOf(title, 13) <= room) return title ? [title] : [];
  const words = title.split(" "),
    first = [words.shift()];
  while (words.length > 1 && widthOf([...first, words[0]].join(" "), 13) <= room)
    first.push(words.shift());
  return [first, words]
    .filter((line) => line.length)
    .map((line) => shortened(line.join(" "), room, 13));
}

// Draws both axes below `top`, and returns the frame inside them with its scales.
function drawAxes(svg, { x, y, equal }, ranges, width, height, top) {
  const [across, up] = [titleLines(x.title, width - 16), titleLines(y.title, height - top - 30)];
  const upTicks = ticksOf(y, ranges.y, 5),
    widest = (ticks) => Math.max(0, ...ticks.map(([, text]) => widthOf(text)));
  const frame = { left: 16 * up.length + widest(upTicks) + 12, right: width - 12, top };
  let ticks = ticksOf(x, ranges.x, Math.max(3, (frame.right - frame.left) / 90));
  const room = (frame.right - frame.left) / ticks.length;
  // Sites' numbers need not follow each other, so they stand upright before any is left out.
  const isUpright = Boolean(x.ticks) && room >= 9 && room < widest(ticks) + 4;
  const every = Math.ceil((isUpright ? 9 : widest(ticks) + 4) / room);
  ticks = ticks.filter((_, n) => n % every === 0);
  frame.bottom =
    height - 16 * across.length - (isUpright ? widest(ticks) + 12 : ticks.length ? 24 : 4);
  if (equal) {
    const [wide, high] = [ranges.x, ranges.y].map(([low, high]) => high - low);
    const scale = Math.min((frame.right - frame.left) / wide, (frame.bottom - top) / high);
    const spare = (frame.right - frame.left - scale * wide) / 2 / scale;
    ranges = {
      x: [ranges.x[0] - spare, ranges.x[1] + spare],
      y: [ranges.y[1] - (frame.bottom - top) / scale, ranges.y[1]],
    };
  }
  const between =
    ([a, b], [c, d]) =>
    (value) =>
      c + ((value - a) / (b - a)) * (d - c);
  const [sides, ends] = [
    [frame.left, frame.right],
    [frame.bottom, top],
  ];
  Object.assign(frame, { ranges, x: between(ranges.x, sides), y: between(ranges.y, ends) });
  Object.assign(frame, { xAt: between(sides, ranges.x), yAt: between(ends, ranges.y) });
  frame.holds = (x, y) =>
    x >= frame.left - 1 && x <= frame.right + 1 && y >= top - 1 && y <= frame.bottom + 1;

  const group = add(svg, "g", { class: "axes", "text-anchor": "middle" });
  const turned = (x, y) => ({
    transform: `translate(${x.toFixed(1)} ${y.toFixed(1)}) rotate(-90)`,
  });
  for (const [value, text] of upTicks) {
    add(group, "path", { d: `M${frame.left} ${frame.y(value)}H${frame.right}`, stroke: "#edf0f3" });
    add(group, "text", { x: frame.left - 6, y: frame.y(value) + 4, "text-anchor": "end" }, text);
  }
  for (const [value, text] of ticks) {
    add(group, "path", { d: `M${frame.x(value)} ${frame.bottom}v4`, stroke: RULE });
    const where = isUpright
      ? { ...turned(frame.x(value) + 3, frame.bottom + 6), "text-anchor": "end", "font-size": 9 }
      : { x: Math.min(frame.x(value), width - widthOf(text) / 2), y: frame.bottom + 17 };
    add(group, "text", { ...where, class: isUpright ? "upright" : null }, text);
  }
  if (!x.hidden)
    add(group, "path", {
      d: `M${frame.left} ${top}V${frame.bottom}H${frame.right}`,
      stroke: RULE,
      fill: "none",
    });
  across.forEach((line, n) => {
    const middle = Math.min((frame.left + frame.right) / 2, width - widthOf(line, 13) / 2 - 2);
    add(
      group,
      "text",
      { x: middle, y: height - 5 - 16 * (across.length - 1 - n), "font-size": 13 },
      line,
    );
  });
  up.forEach((line, n) =>
    add(group, "text", { ...turned(13 + 16 * n, (top + frame.bottom) / 2), "font-size": 13 }, line),
  );
  return frame;
}

// Returns where it ends.
function drawScale(svg, { title, low, high, colours }, width, top) {
  const group = add(svg, "g", { "font-size": 11 });
  const ends = widthOf(low, 11) + widthOf(high, 11) + 88,
    text = shortened(title, width - ends - 8, 11);
  const start = widthOf(text, 11) + widthOf(low, 11) + 14;
  add(group, "text", { x: 2, y: top + 13, fill: FAINT }, text);
  add(group, "text", { x: start - 4, y: top + 13, "text-anchor": "end" }, low);
  colours.forEach((fill, n) =>
    add(group, "rect", {
      x: start + (72 * n) / colours.length,
      y: top + 4,
      width: 72 / colours.length + 0.5,
      height: 10,
      fill,
    }),
  );
  add(group, "text", { x: start + 76, y: top + 13 }, high);
  return top + 18;
}

// A row of brackets above the frame, each with the longest of its names that fits.
function drawBand(svg, band, frame, y) {
  const group = add(svg, "g", {
    class: "band",
    "text-anchor": "middle",
    "font-size": 11,
    fill: FAINT,
  });
  for (const [start, end, names] of band) {
    const [left, right] = [
      Math.max(frame.x(start), frame.left) + 1,
      Math.min(frame.x(end), frame.right) - 1,
    ];
    if (right <= left) continue;
    add(group, "path", { d: `M${left} ${y + 18}v-4H${right}v4`, stroke: RULE, fill: "none" });
    add(
      group,
      "text",
      { x: (left + right) / 2, y: y + 10 },
      names.find((name) => widthOf(name, 11) <= right - left - 6) ?? "",
    );
  }
}
