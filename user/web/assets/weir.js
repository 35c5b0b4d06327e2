// What the pages gain from a script. Each of them can be read, and followed, without it.
"use strict";

const PREFIXES = ["", "k", "M", "G", "T", "P"];
const FINGER = 12; // How many pixels a tap may be off.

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
    plot.addEventListener("click", (event) => this.click(event));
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
    this.isTouch = event.pointerType === "touch";
    const isSecond = this.isTouch && Math.abs(event.clientX - this.tapped?.x) <= FINGER;
    this.followed = isSecond ? this.tapped.link : undefined;
    if (!isSecond) this.point(event);
  }

  click(event) {
    if (!this.isTouch) return;
    event.preventDefault();
    if (this.followed) location.href = this.followed.href.baseVal;
  }

  /** The step of a spike within `reach` steps, or else `step`. A week has several to a pixel. */
  spikeNear(step, reach, lines) {
    const first = Math.max(step - reach, 0);
    const top = parseNumber(this.labels.at(-1).textContent);
    let spike = { step, rise: top / 10 }; // A lower one does not look like a spike.
    for (const { texts } of lines) {
      const values = texts.slice(first, step + reach + 1).map(parseNumber);
      const sorted = values.filter(Number.isFinite).sort((one, other) => one - other);
      const level = Math.max(sorted[(sorted.length - 1) >> 1], values[step - first] || 0);
      const rise = sorted.at(-1) - level;
      if (rise > spike.rise) spike = { step: first + values.indexOf(sorted.at(-1)), rise };
    }
    return spike.step;
  }

  linkAt(step) {
    const areas = [...this.plot.querySelectorAll("a rect")];
    const covers = ({ x, width }) => x.baseVal.value <= step && step < x.baseVal.value + width.baseVal.value;
    return areas.find(covers)?.parentElement;
  }

  point(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    const share = (event.clientX - left) / width;
    if (share < 0 || share >= 1) return this.leave();
    const lines = this.alone ? [this.alone] : this.lines;
    const isTouch = event.pointerType === "touch";
    const reach = isTouch ? Math.round((FINGER * this.box.width) / width) : 0;
    const step = this.spikeNear(Math.floor(share * this.box.width), reach, lines);
    this.tapped = isTouch ? { x: event.clientX, link: this.linkAt(step) } : undefined;
    const known = lines.filter((line) => line.texts[step] !== "-");
    const busy = known.filter((line) => line.texts[step] !== "0");
    const rows = (known.length > 8 ? busy : known).map((line) =>
      element("tr", "", element("th", line.colour, line.label), element("td", "", line.texts[step])),
    );
    const meaning = `${this.unit.endsWith("/s") ? "Average" : "Most"} ${this.unit}`;
    const again = this.tapped?.link ? "; tap again to open" : "";
    this.tip.replaceChildren(
      element("b", "", this.spanOf(step)),
      element("table", "", ...rows),
      element("small", "", known.length > 0 ? meaning + again : "Nothing was counted"),
    );
    this.plot.append(this.rule, this.tip);
    const x = ((step + 0.5) * width) / this.box.width;
    const beside = share < 0.5 ? x + 10 : x - 10 - this.tip.offsetWidth;
    this.rule.style.left = `${x}px`;
    this.tip.style.left = `${Math.max(Math.min(beside, width - this.tip.offsetWidth), -left)}px`;
  }

  /** "Fri 2027-01-15 02:30 to 02:35" */
  spanOf(step) {
    const seconds = Number(this.plot.dataset.step);
    const at = (place) => new Date(1000 * (Number(this.plot.dataset.start) + place * seconds));
    const clock = (place) => at(place).toISOString().slice(11, seconds >= 60 ? 16 : 19);
    const day = `${at(step).toUTCString().slice(0, 3)} ${at(step).toISOString().slice(0, 10)}`;
    return seconds >= 86400 ? `${day}, all day` : `${day} ${clock(step)} to ${clock(step + 1)}`;
  }

  leave() {
    this.rule.remove();
    this.tip.remove();
    this.tapped = undefined;
  }
}

/** The bytes of an address; nothing if it is none. */
function addressBytes(text) {
  const four = text.match(/^(\d+)\.(\d+)\.(\d+)\.(\d+)$/)?.slice(1).map(Number);
  if (four) return four.every((byte) => byte < 256) ? four : undefined;
  const spelling = /^[\da-f.]*:[\da-f:.]+$/i.test(text) && shortIpv6(text);
  if (!spelling) return undefined;
  const [front, back = []] = spelling.split("::").map((half) => half.split(":").filter(Boolean));
  const groups = [...front, ...Array(8 - front.length - back.length).fill("0"), ...back];
  return groups.flatMap((group) => [parseInt(group, 16) >> 8, parseInt(group, 16) & 255]);
}

/** The browser checks and shortens the address in a URL. Empty if it is no address. */
function shortIpv6(text) {
  return Object.assign(document.createElement("a"), { href: `http://[${text}]/` }).hostname.slice(1, -1);
}

/** One spelling of an address or a network, and its last byte; nothing if it is neither. */
function parseNetwork(text) {
  const [, address = "", prefix] = text.match(/^\[?([^\]/]*)\]?(?:\/(\d+))?$/) ?? [];
  const all = addressBytes(address);
  const bits = Number(prefix ?? 8 * all?.length);
  if (!all || bits > 8 * all.length) return undefined;
  const bytes = all.map((byte, place) => byte & (0xff00 >> Math.min(Math.max(bits - 8 * place, 0), 8)));
  const hex = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const name = bytes.length === 4 ? bytes.join(".") : shortIpv6(hex.match(/..../g).join(":"));
  return [bits < 8 * bytes.length ? `${name}/${bits}` : name, bytes.at(-1)];
}

function enableSearch(form) {
  const input = form.elements.host;
  form.hidden = false;
  input.addEventListener("input", () => input.setCustomValidity(""));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const found = parseNetwork(input.value.trim());
    input.setCustomValidity(found ? "" : "This is not an IPv4 or IPv6 address or network.");
    if (form.reportValidity()) location.href = `hosts-${found[1]}.html#${found[0]}`;
  });
}

/** Says by name that a host is missing, in place of showing all the others. */
function showAskedHost() {
  const asked = parseNetwork(location.hash.slice(1))?.[0];
  const hosts = [...document.querySelectorAll(".host")];
  const found = asked && hosts.find((host) => parseNetwork(host.id)?.[0] === asked);
  for (const host of hosts) host.hidden = Boolean(asked) && host !== found;
  if (asked) document.querySelector("h1").textContent = `${asked.includes("/") ? "Network" : "Host"} ${asked}`;
  const missing = document.querySelector(".missing");
  missing.hidden = Boolean(found);
  missing.firstElementChild.textContent = asked ?? "Any other host";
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
