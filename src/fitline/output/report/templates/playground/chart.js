// Axes, lines and dots in SVG. Text is set only as text, and nothing is drawn outside the frame.

const FRAME = { left: 54, right: 312, top: 24, bottom: 230 };
const CHARACTER = 7.5; // a generous width, for fitting labels
const TOLERANCE = 0.25; // how far a line may lie from a point that it passes over

function range(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return [low, high];
}

function padded([low, high], share) {
  const margin = share * (high - low > 1e-12 * Math.abs(high) ? high - low : Math.abs(high) || 1);
  return [low - margin, high + margin];
}

// Up to about `most` multiples of 1, 2 or 5 times a power of ten.
function roundTicks([low, high], most, leastStep = 0) {
  const rough = Math.max((high - low) / most, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * (1 - 1e-9));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
}

function tickText(value) {
  const text = number(value, 12);
  if (text.length <= 6) return text;
  const short = Number(value.toPrecision(12)).toExponential().replace("+", "").replaceAll("-", "−");
  return short.length < text.length ? short : text;
}

// An axis has its ends and its ticks in units that `warp` makes even.
function linearAxis(label, ends, leastStep = 0) {
  const ticks = roundTicks(ends, 5, leastStep).map((value) => [value, tickText(value)]);
  return { label, ends, ticks, warp: (value) => value };
}

function logAxis(label, [low, high]) {
  const ends = [Math.floor(Math.log10(low)), Math.floor(Math.log10(high)) + 1];
  const ticks = roundTicks(ends, 5, 1).map((power) => [power, tickText(10 ** power)]);
  return { label, ends, ticks, warp: (value) => Math.log10(Math.max(value, low)) };
}

// Most happens in the first few epochs, which would be lost on an even scale.
function logEpochAxis(epochs) {
  const marked = [0, 10, 100, 1e3, 1e4, 1e5].filter((epoch) => epoch <= epochs);
  const ticks = marked.map((epoch) => [Math.log1p(epoch), tickText(epoch)]);
  return {
    label: "epoch (log scale)",
    ends: padded([0, Math.log1p(epochs)], 0.03),
    ticks,
    warp: Math.log1p,
  };
}

function dateAxis(label, ends) {
  const iso = (days) => new Date(days * 864e5).toISOString();
  const [from, to] = ends[1] - ends[0] < 3 ? [5, 16] : [0, 10];
  const days = [0.15, 0.5, 0.85].map((share) => ends[0] + share * (ends[1] - ends[0]));
  const ticks = days.map((day) => [day, iso(day).slice(from, to).replace("T", " ")]);
  return { label, ends, ticks, warp: (value) => value };
}

// The middle is what goes, since long names tend to differ at their ends.
function shortened(text, room) {
  const letters = [...text];
  const isWide = /[\u2e80-\uffff]/.test(text); // as Chinese and Japanese are
  const most = Math.floor(room / (isWide ? 13 : CHARACTER));
  if (letters.length <= most) return text;
  const half = Math.floor((most - 1) / 2);
  return [...letters.slice(0, half), "…", ...letters.slice(-half)].join("");
}

class Chart {
  constructor(svg, x, y, frame = FRAME) {
    Object.assign(this, { svg, x, y, frame });
    svg.replaceChildren();
    this.drawAxes();
  }

  add(tag, attributes) {
    const element = document.createElementNS(this.svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return this.svg.appendChild(element);
  }

  text(content, [x, y], anchor, style = "") {
    this.add("text", { x, y, "text-anchor": anchor, class: style }).textContent = content;
  }

  drawAxes() {
    const { left, right, top, bottom } = this.frame;
    let grid = `M${left},${top}V${bottom}H${right}`;
    let taken = 0;
    for (const [value, text] of this.x.ticks) {
      const [x, half] = [this.across(value), (CHARACTER * text.length) / 2];
      const middle = Math.min(x, right + 8 - half);
      grid += `M${x},${top}V${bottom}`;
      if (middle - half < taken) continue;
      this.text(text, [middle, bottom + 16], "middle");
      taken = middle + half + 2;
    }
    for (const [value, text] of this.y.ticks) {
      grid += `M${left},${this.up(value)}H${right}`;
      this.text(text, [Math.max(left - 4, CHARACTER * text.length), this.up(value) + 4], "end");
    }
    this.svg.prepend(this.add("path", { d: grid, class: "grid" }));
    this.text(shortened(this.x.label, right - left), [(left + right) / 2, bottom + 35], "middle");
    this.text(shortened(this.y.label, right), [0, top - 11], "start");
  }

  across(value) {
    const [[low, high], { left, right }] = [this.x.ends, this.frame];
    return left + ((value - low) / (high - low)) * (right - left);
  }

  up(value) {
    const [[low, high], { top, bottom }] = [this.y.ends, this.frame];
    return bottom - ((value - low) / (high - low)) * (bottom - top);
  }

  place(x, y) {
    return [this.across(this.x.warp(x)), this.up(this.y.warp(y))];
  }

  holds([x, y]) {
    const { left, right, top, bottom } = this.frame;
    return x >= left - 0.01 && x <= right + 0.01 && y >= top - 0.01 && y <= bottom + 0.01;
  }

  // The part of a segment that lies in the frame, or null: Liang and Barsky's method.
  clip(from, to) {
    const { left, right, top, bottom } = this.frame;
    let [enter, leave] = [0, 1];
    for (const [k, low, high] of [
      [0, left, right],
      [1, top, bottom],
    ]) {
      const shares = [low, high].map((edge) => (edge - from[k]) / (to[k] - from[k]));
      enter = Math.max(enter, Math.min(...shares));
      leave = Math.min(leave, Math.max(...shares));
    }
    const ends = [enter, leave].map((share) =>
      from.map((value, k) => value + share * (to[k] - value)),
    );
    return enter <= leave && ends.every((end) => this.holds(end)) ? ends : null;
  }

  // Join each point to the next, up to `most` visible segments. Returns the last point reached.
  line(xs, ys, style, last = xs.length - 1, most = Infinity) {
    const parts = [];
    let [from, pen, k] = [this.place(xs[0], ys[0]), null, 0];
    while (k < last && parts.length < most) {
      k++;
      const to = this.place(xs[k], ys[k]);
      if (k < last && Math.abs(to[0] - from[0]) + Math.abs(to[1] - from[1]) < TOLERANCE) continue;
      const ends = this.holds(from) && this.holds(to) ? [from, to] : this.clip(from, to);
      if (ends) {
        const [start, end] = ends.map(coordinates);
        parts.push(start === pen ? `L${end}` : `M${start}L${end}`);
        pen = end;
      }
      from = to;
    }
    this.add("path", { d: parts.join(""), class: style });
    return k;
  }

  reaches(xs, ys) {
    const spots = xs.map((x, k) => this.place(x, ys[k]));
    return spots.some((spot, k) => this.holds(spot) || (k > 0 && this.clip(spots[k - 1], spot)));
  }

  dots(xs, ys, style) {
    const spots = xs.map((x, k) => this.place(x, ys[k])).filter((spot) => this.holds(spot));
    this.add("path", { d: spots.map((spot) => `M${coordinates(spot)}h0`).join(""), class: style });
  }

  cross(x, y) {
    this.add("path", {
      d: `M${coordinates(this.place(x, y))}m-5,-5l10,10m0,-10l-10,10`,
      class: "ink cross",
    });
  }

  warn(content) {
    const [middle, width] = [(this.frame.left + this.frame.right) / 2, CHARACTER * content.length];
    this.add("rect", { x: middle - width / 2, y: this.frame.top + 4, width, height: 20, rx: 3 });
    this.text(content, [middle, this.frame.top + 18], "middle", "orange");
  }
}

function coordinates([x, y]) {
  return `${x.toFixed(1)},${y.toFixed(1)}`;
}
