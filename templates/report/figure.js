// What charts and viewers share: an SVG that fits its box, a caption, and buttons.
// Users' text only ever becomes a text node.
const INK = "#1c2733",
  FAINT = "#5f6f80",
  RULE = "#9aa7b4",
  POINTER = "#c8442c";
const FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif";
const PAPER = { whole: 680, half: 325 }; // px, on A4 within the margins

function add(parent, tag, attributes = {}, text = null) {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null) continue;
    node.setAttribute(name, typeof value === "number" ? +value.toFixed(2) : value);
  }
  if (text !== null) node.textContent = text;
  return parent.appendChild(node);
}

const ruler = document.createElement("canvas").getContext("2d");
function widthOf(text, size = 12) {
  ruler.font = `${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

function shortened(text, room, size = 12) {
  if (widthOf(text, size) <= room) return text;
  let kept = text.slice(0, room / 3);
  while (kept && widthOf(`${kept}…`, size) > room) kept = kept.slice(0, -1);
  return `${kept}…`;
}

function inkOn(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue > 150 ? INK : "white";
}

function download(content, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content instanceof Blob ? content : new Blob([content]));
  link.download = name;
  link.click();
}

function button(parent, text, meaning, action) {
  const node = add(
    parent,
    "button",
    { type: "button", title: meaning, "aria-label": meaning },
    text,
  );
  node.addEventListener("click", action);
  return node;
}

// A subclass has `draw`, `zoom`, `reset`, and `press`, which returns whether it took the key.
class Figure {
  constructor(box, fileName, hint, keys) {
    Object.assign(this, { box, fileName, hint, keys });
    this.svg = box.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "svg"));
    const look = {
      tabindex: "0",
      role: "application",
      "font-family": FONT,
      "font-size": "12",
      fill: INK,
    };
    look["aria-label"] = `${box.closest("section").querySelector("h2").textContent}. ${keys}`;
    for (const [name, value] of Object.entries(look)) this.svg.setAttribute(name, value);
    const bar = add(box, "div", { class: "bar" });
    this.caption = add(bar, "output", {}, hint);
    this.tools = add(bar, "span", { class: "tools" });
    this.svg.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
      if (factor) this.zoom(factor);
      else if (event.key === "0") this.reset();
      else if (!this.press(event.key)) return;
      event.preventDefault();
    });
    this.svg.addEventListener("focus", () => this.svg.matches(":focus-visible") && this.say(keys));
    this.svg.addEventListener("blur", () => this.caption.value === keys && this.say());
    addEventListener("beforeprint", () =>
      this.resize(PAPER[box.matches(".pair > :only-child") ? "whole" : "half"]),
    );
    addEventListener("afterprint", () => this.resize(box.clientWidth));
    new ResizeObserver(() => matchMedia("print").matches || this.resize(box.clientWidth)).observe(
      box,
    );
  }

  addTools() {
    button(this.tools, "+", "Zoom in", () => this.zoom(1.5));
    button(this.tools, "−", "Zoom out", () => this.zoom(1 / 1.5));
    button(this.tools, "Reset", "Reset the view", () => this.reset());
    button(this.tools, "SVG", "Save as SVG", () => download(this.asFile(), `${this.fileName}.svg`));
    button(this.tools, "PNG", "Save as PNG", () => this.savePng());
  }

  resize(width) {
    if (!width || width === this.width) return;
    this.width = width;
    this.draw();
  }

  say(text) {
    this.caption.value = text || this.hint;
    this.caption.classList.toggle("said", Boolean(text));
  }

  // Empties the picture.
  begin(height) {
    this.height = height;
    this.svg.setAttribute("viewBox", `0 0 ${this.width} ${height}`);
    this.svg.replaceChildren();
    add(this.svg, "rect", { width: this.width, height, fill: "white" });
  }

  // Entries are [name, a function that draws its sign at x and y]. Returns the height taken.
  legend(entries) {
    const group = add(this.svg, "g", { class: "key" });
    let [x, y] = [2, 10];
    for (const [name, sign] of entries) {
      const text = shortened(name, this.width - 26),
        width = 32 + widthOf(text);
      if (x > 2 && x + width - 12 > this.width) [x, y] = [2, y + 17];
      sign(group, x + 8, y);
      add(group, "text", { x: x + 20, y: y + 4 }, text);
      x += width;
    }
    return entries.length ? y + 12 : 0;
  }

  place({ clientX, clientY }) {
    return new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
  }

  asFile() {
    const copy = this.svg.cloneNode(true);
    copy.querySelector(".pointer")?.remove();
    copy.setAttribute("width", this.width);
    copy.setAttribute("height", this.height);
    return new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
  }

  async savePng() {
    const [image, canvas] = [new Image(), document.createElement("canvas")];
    image.src = URL.createObjectURL(this.asFile());
    await image.decode();
    [canvas.width, canvas.height] = [4 * this.width, 4 * this.height];
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    canvas.toBlob((png) => download(png, `${this.fileName}.png`));
  }
}
