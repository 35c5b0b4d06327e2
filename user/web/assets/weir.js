// What the pages gain from a script. Each of them can be read, and followed, without it.
"use strict";

const PREFIXES = ["", "k", "M", "G", "T", "P"];

/** An element with a class, and children that are elements or plain text. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function parseNumber(text) {
  return parseFloat(text) * 1000 ** Math.max(PREFIXES.indexOf(text.at(-1)), 0);
}

function axisNumber(value) {
  const power = Math.max(Math.floor(Math.log10(value) / 3), 0);
  return Number((value / 1000 ** power).toPrecision(3)) + PREFIXES[power];
}

class Graph {
  constructor(plot) {
    const legend = plot.nextElementSibling;
    const shapes = [...plot.querySelectorAll("g[data-values]")].reverse();
    this.plot = plot;
    this.unit = legend.querySelector("th").textContent;
    this.box = plot.querySelector("svg").viewBox.baseVal;
    this.labels = [...plot.querySelectorAll("i span")];
    this.top = parseNumber(this.labels.at(-1).textContent);
    this.lines = shapes.map((shape, place) => this.line(shape, legend.tBodies[0].rows[place]));
    this.rule = element("div", "rule");
    this.tip = element("div", "tip");

    for (const title of plot.querySelectorAll("title")) title.remove();
    plot.addEventListener("pointerdown", (event) => this.press(event));
    plot.addEventListener("pointermove", (event) => this.point(event));
    plot.addEventListener("click", (event) => this.isFirstTap && event.preventDefault());
    plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.leave());
    document.addEventListener("pointerdown", (event) => plot.contains(event.target) || this.leave());
  }

  line(shape, row) {
    const name = row.cells[0];
    const button = element("button", "", ...name.childNodes);
    let previous;
    const texts = shape.dataset.values.split(",").map((text) => (previous = text || previous));
    const line = { shape, button, texts, label: button.textContent, colour: name.className };
    button.title = "Show this line alone, or all again";
    button.ariaPressed = "false";
    name.append(button);
    row.addEventListener("click", () => this.showAlone(this.alone === line ? undefined : line));
    return line;
  }

  /** Without a line, it shows all. The axis follows, so that a quiet line can be read. */
  showAlone(alone) {
    const top = alone ? Number(alone.shape.dataset.top) : this.top;
    this.alone = alone;
    this.labels.forEach((label, row) => {
      label.textContent = axisNumber((top * row) / (this.labels.length - 1));
    });
    for (const line of this.lines) {
      line.button.ariaPressed = String(line === alone);
      line.shape.style.display = alone && line !== alone ? "none" : "";
      this.draw(line, top);
    }
  }

  draw({ shape, texts }, top) {
    let line = "";
    let area = "";
    texts.forEach((text, step) => {
      if (text === "-") return;
      const y = this.box.height * (1 - parseNumber(text) / top);
      line += `${(texts[step - 1] ?? "-") === "-" ? `M${step} ` : "V"}${y}h1`;
      area += `M${step} ${y}h1V${this.box.height}h-1Z`;
    });
    shape.querySelector(".line").setAttribute("d", line);
    shape.querySelector(".area").setAttribute("d", area);
  }

  /** A finger cannot hover, so its first tap gives the values and its second follows the link. */
  press(event) {
    const link = event.target.closest("a");
    this.isFirstTap = event.pointerType === "touch" && link !== this.tapped;
    this.tapped = link;
    this.point(event);
  }

  point(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    const share = (event.clientX - left) / width;
    if (share < 0 || share >= 1) return this.leave();
    const step = Math.floor(share * this.box.width);
    const known = (this.alone ? [this.alone] : this.lines).filter((line) => line.texts[step] !== "-");
    const busy = known.filter((line) => line.texts[step] !== "0");
    const rows = (known.length > 8 ? busy : known).map((line) =>
      element("tr", "", element("th", line.colour, line.label), element("td", "", line.texts[step])),
    );
    const again = event.pointerType === "touch" && this.tapped ? "; tap again to open" : "";
    this.tip.replaceChildren(
      element("b", "", this.timeOf(step)),
      element("table", "", ...rows),
      element("small", "", known.length > 0 ? this.unit + again : "Nothing was counted"),
    );
    this.plot.append(this.rule, this.tip);
    const x = share * width;
    const beside = share < 0.5 ? x + 10 : x - 10 - this.tip.offsetWidth;
    this.rule.style.left = `${x}px`;
    this.tip.style.left = `${Math.max(Math.min(beside, width - this.tip.offsetWidth), -left)}px`;
  }

  timeOf(step) {
    const seconds = Number(this.plot.dataset.step);
    const time = new Date(1000 * (Number(this.plot.dataset.start) + step * seconds));
    const end = seconds >= 86400 ? 10 : seconds >= 60 ? 16 : 19;
    return `${time.toUTCString().slice(0, 3)} ${time.toISOString().slice(0, end).replace("T", " ")}`;
  }

  leave() {
    this.rule.remove();
    this.tip.remove();
    this.tapped = undefined;
  }
}

/** One spelling of an address, and its last byte; nothing if it is no address. */
function parseAddress(text) {
  const bytes = text.match(/^(\d+)\.(\d+)\.(\d+)\.(\d+)$/)?.slice(1).map(Number);
  if (bytes) return bytes.every((byte) => byte < 256) ? [bytes.join("."), bytes[3]] : undefined;
  const link = Object.assign(document.createElement("a"), { href: `http://[${text}]/` });
  if (!/^[\da-f:.]+$/i.test(text) || !link.hostname) return undefined;
  const address = link.hostname.slice(1, -1);
  return [address, parseInt(`0${address.split(":").at(-1)}`, 16) % 256];
}

function enableSearch(form) {
  const input = form.elements.host;
  form.hidden = false;
  input.addEventListener("input", () => input.setCustomValidity(""));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const found = parseAddress(input.value.trim().replace(/^\[(.*)\]$/, "$1"));
    input.setCustomValidity(found ? "" : "This is not an IPv4 or IPv6 address.");
    if (form.reportValidity()) location.href = `hosts-${found[1]}.html#${found[0]}`;
  });
}

/** Says by name that a host is missing, in place of showing all the others. */
function showAskedHost() {
  const asked = parseAddress(location.hash.slice(1))?.[0];
  const hosts = [...document.querySelectorAll(".host")];
  const found = asked && hosts.find((host) => parseAddress(host.id)[0] === asked);
  for (const host of hosts) host.hidden = Boolean(asked) && host !== found;
  if (asked) document.querySelector("h1").textContent = `Host ${asked}`;
  const missing = document.querySelector(".missing");
  missing.hidden = Boolean(found);
  missing.firstElementChild.textContent = asked ?? "A host that is not on this page";
}

const graphs = [...document.querySelectorAll(".plot:has(+ .legend)")].map((plot) => new Graph(plot));
document.querySelectorAll(".search").forEach(enableSearch);
if (document.querySelector(".missing")) {
  showAskedHost();
  addEventListener("hashchange", showAskedHost);
}
if (document.getElementById("reload"))
  setInterval(() => {
    const isInUse = graphs.some((graph) => graph.alone || graph.tip.isConnected);
    if (!isInUse && !document.querySelector("input")?.value) location.reload();
  }, 60_000);
