// The pictures of a run at one epoch. Each draws into an SVG, and returns its title and caption.

const COLOURS = { blue: "blue", orange: "orange", green: "green", ink: "the text's colour" };
const MOST_SEGMENTS = 3000;
const MOST_BARS = 6;
const FAINT_LINES = 8;
const DOTTED = 50; // epochs that are marked on the path

const sequence = (length, value = (k) => k) => Array.from({ length }, (_, k) => value(k));

function linePanel(svg, { features, thetas }, epoch, { scatter }) {
  const { series } = scatter;
  const heights = (rows, values) => rows.map((row) => dot(row, values));
  const across = padded(range(series.flatMap(({ grid }) => grid)), 0.04);
  // Descent starts from the line y = 0. That is in view, unless it would flatten the points.
  const [low, high] = range(series.flatMap(({ y }) => y));
  const flattens = high - low < 0.2 * Math.max(high, -low);
  const up = padded(flattens ? [low, high] : range([0, low, high]), 0.12);
  const xAxis = scatter.dates ? dateAxis(scatter.x, across) : linearAxis(scatter.x, across);
  const chart = new Chart(svg, xAxis, linearAxis(scatter.y, up));
  const colours = Object.keys(COLOURS);
  const many = series.flatMap(({ x }) => x).length > 400 ? "many" : "";
  series.forEach(({ x, y }, k) => chart.dots(x, y, `${colours[k]} points ${many}`));

  const earlier = series.length > 1 ? [] : thetas.slice(0, Math.min(epoch, FAINT_LINES));
  for (const theta of earlier) {
    const [{ grid, rows }] = series;
    chart.line(grid, heights(rows, coefficients(theta, features)), "orange faint");
  }
  const now = coefficients(thetas[epoch], features);
  series.forEach(({ grid, rows }, k) => {
    chart.line(grid, heights(rows, now), `${series.length > 1 ? colours[k] : "orange"} thick`);
    chart.line(grid, heights(rows, features.exact), "ink dashed");
  });
  if (!series.some(({ grid, rows }) => chart.reaches(grid, heights(rows, now)))) {
    chart.warn("The line is out of the picture");
  }

  const key = series.map(({ name }, k) => `${name} in ${COLOURS[colours[k]]}`).join(", ");
  const caption = [
    series.length > 1 ? `A line for each level: ${key}.` : "Orange is the line at this epoch.",
    earlier.length ? "The first few are left faint." : "",
    "The exact answer is dashed.",
    scatter.sample ? `The points are ${whole(scatter.sample)} of the rows, drawn at random.` : "",
  ];
  return { title: "The line over the points", caption };
}

function barPanel(svg, { features, thetas }, epoch, { terms, strongest }) {
  const { exact, yardstick } = features;
  const shown = strongest.filter((k) => Math.abs(exact[k]) > yardstick[k] / 2).slice(0, MOST_BARS);
  const xAxis = linearAxis("share of its exact value", [-1, 2.5]);
  xAxis.ticks = [-1, 0, 1, 2].map((share) => [share, percent(share)]);
  const yAxis = { ...linearAxis("", [Math.max(shown.length, 3), 0]), ticks: [] };
  const frame = { ...FRAME, left: 24, top: 8 };
  const chart = new Chart(svg, xAxis, yAxis, frame);
  const now = coefficients(thetas[epoch], features);
  chart.line([1, 1], yAxis.ends, "ink dashed");
  shown.forEach((k, row) => {
    const [share, y] = [now[k] / exact[k], chart.up(row + 0.75) - 9];
    chart.line([0, Math.min(Math.max(share, -1), 2.5)], [row + 0.75, row + 0.75], "orange bar");
    chart.text(shortened(terms[k], 190), [frame.left + 4, y], "start", "ink");
    chart.text(percent(share, 3), [frame.right, y], "end", "ink");
  });
  const caption = [
    "Each bar starts at 0%. The dashed line is the exact answer.",
    shown.length < terms.length ? "Those of least effect are left out." : "",
  ];
  return { title: "The coefficients on their way", caption };
}

// The path's coordinates along each axis of the view. They are worked out once for a run.
function project(run) {
  run.projected ??= run.features.view.axes.map((axis) =>
    run.thetas.map((theta) => dot(axis, theta)),
  );
  return run.projected;
}

// The frame holds the start, the minimum, and where a first step at the stable limit would land.
// It does not depend on the rate, so that runs can be compared.
function contourFrame(best, steep, evenly) {
  const landing = steep.map((value) => 2 * dot(steep, best) * value);
  const ranges = [0, 1].map((k) => range([0, best[k], landing[k]]));
  const room = [FRAME.right - FRAME.left, FRAME.bottom - FRAME.top];
  const units = ranges.map(([low, high], k) => (high - low) / room[k]);
  const coarsest = Math.max(...units) || 0.01;
  const finest = Math.min(...units);
  const stretched = !evenly && coarsest > 8 * finest && finest > 0;
  const ends = ranges.map(([low, high], k) => {
    const half = 0.68 * room[k] * (stretched ? units[k] : coarsest);
    return [(low + high) / 2 - half, (low + high) / 2 + half];
  });
  return { ends, stretched };
}

// The contours are ellipses about the minimum. One of them passes through the start.
function drawContours(chart, best, { view, flattest, steepest }) {
  const [flat, steep] = view.extremes;
  const start = Math.hypot(
    Math.sqrt(flattest) * dot(flat, best),
    Math.sqrt(steepest) * dot(steep, best),
  );
  const angles = sequence(361, (k) => (k * Math.PI) / 180);
  for (const share of [0.04, 0.1, 0.2, 0.4, 0.7, 1, 1.4, 1.9]) {
    const [long, short] = [flattest, steepest].map(
      (curvature) => (share * start) / Math.sqrt(curvature),
    );
    const [xs, ys] = [0, 1].map((k) =>
      angles.map(
        (angle) => best[k] + long * Math.cos(angle) * flat[k] + short * Math.sin(angle) * steep[k],
      ),
    );
    chart.line(xs, ys, "blue contour");
  }
}

// Only true steps are joined. If they are too many to draw, later epochs are left as dots.
function drawPath(chart, xs, ys, epoch) {
  const reached = chart.line(
    xs,
    ys,
    epoch > DOTTED ? "orange thin" : "orange",
    epoch,
    MOST_SEGMENTS,
  );
  const stride = 2 * Math.floor((epoch - reached) / 400) + 1; // odd, so as to fall on both walls
  const later = sequence(Math.floor((epoch - reached) / stride), (k) => reached + (k + 1) * stride);
  const marked = [...sequence(Math.min(epoch, DOTTED) + 1), ...later];
  chart.dots(
    marked.map((k) => xs[k]),
    marked.map((k) => ys[k]),
    "orange dots",
  );
  chart.dots([xs[epoch]], [ys[epoch]], "orange mark");
  if (!chart.holds(chart.place(xs[epoch], ys[epoch]))) chart.warn("Descent has left the picture");
  return reached < epoch
    ? `After epoch ${whole(reached)}, only some epochs are drawn, as dots.`
    : "";
}

function contourPanel(svg, run, epoch) {
  const { features } = run;
  const { axes, labels, extremes, recorded } = features.view;
  const best = axes.map((axis) => dot(axis, features.optimum));
  const { ends, stretched } = contourFrame(best, extremes[1], condition(features) < NARROW_FROM);
  const [x, y] = labels ?? ["the flattest direction", "the steepest direction"];
  const chart = new Chart(svg, linearAxis(x, ends[0]), linearAxis(y, ends[1]));
  drawContours(chart, best, features);
  if (recorded) {
    chart.line(...recorded, "green thin");
    chart.dots(...recorded, "green dots");
  }
  const thinned = drawPath(chart, ...project(run), epoch);
  chart.cross(...best);
  const caption = [
    "From zero to the cross, which is the exact answer. Each blue line joins points of equal cost.",
    labels ? "" : "Of all the directions, these are the two that set the pace.",
    stretched ? "The axes differ in scale." : "",
    recorded
      ? `Green joins the ends of the stochastic epochs, to epoch ${whole(recorded[0].length - 1)}.`
      : "",
    thinned,
  ];
  return { title: "The path over the contours", caption };
}

// With one coefficient there are no contours, and the cost itself can be drawn.
function parabolaPanel(svg, run, epoch, data) {
  const { view, optimum, steepest } = run.features;
  const best = dot(view.axes[0], optimum);
  const cost = (theta) => data.leastCost + (steepest * (theta - best) ** 2) / 2;
  const ends = padded(range([0, 2 * best]), 0.25);
  const [label] = view.labels ?? ["the one direction that matters"];
  const chart = new Chart(
    svg,
    linearAxis(label, ends),
    linearAxis("cost", padded([0, cost(ends[0])], 0.04)),
  );
  const grid = sequence(101, (k) => ends[0] + (k * (ends[1] - ends[0])) / 100);
  chart.line(grid, grid.map(cost), "blue thick");
  if (view.recorded) chart.dots(view.recorded[0], view.recorded[0].map(cost), "green dots");
  const [thetas] = project(run);
  const thinned = drawPath(chart, thetas, thetas.map(cost), epoch);
  chart.cross(best, data.leastCost);
  return {
    title: "The steps down the cost",
    caption: ["From zero to the cross, which is the exact answer.", thinned],
  };
}

// Of each run of epochs that share a hair's width, the lowest and the highest.
function outline(chart, values, last) {
  const kept = [];
  for (let first = 0, next = 0; first <= last; first = next) {
    const edge = chart.across(chart.x.warp(first)) + TOLERANCE;
    let [low, high] = [first, first];
    for (; next <= last && chart.across(chart.x.warp(next)) <= edge; next++) {
      if (values[next] < values[low]) low = next;
      if (values[next] > values[high]) high = next;
    }
    kept.push(Math.min(low, high), Math.max(low, high));
  }
  return [kept, kept.map((epoch) => values[epoch])];
}

function costPanel(svg, { excesses, epochs }, epoch, { leastCost, recordedCosts }, asGap) {
  const base = asGap ? 0 : leastCost;
  const values = excesses.map((above) => base + above);
  const recorded = (recordedCosts ?? []).map((cost) => cost - leastCost + base);
  const [low, high] = range([...values, ...recorded]);
  const length = Math.max(epochs, recorded.length - 1, 1);

  let xAxis = linearAxis("epoch", padded([0, length], 0.03), 1);
  let yAxis = linearAxis("cost", padded([0, high], 0.05));
  if (asGap) {
    const floor = Math.max(low, 1e-16 * values[0], 1e-300); // the rest is rounding
    yAxis = logAxis("cost − minimum (log scale)", [floor, Math.max(high, floor)]);
  } else if (high > 1000 * values[0]) {
    yAxis = logAxis("cost (log scale)", [Math.max(leastCost, 1e-3 * values[0]), high]);
  } else if (length >= 200) {
    xAxis = logEpochAxis(length);
  }
  const chart = new Chart(svg, xAxis, yAxis);
  const floored = !asGap && (yAxis.label === "cost" || leastCost >= 1e-3 * values[0]);
  if (floored) chart.line([0, length], [leastCost, leastCost], "ink dashed");
  if (recordedCosts) chart.line(sequence(recorded.length), recorded, "green");
  chart.line(...outline(chart, values, epochs), "orange faint");
  chart.line(...outline(chart, values, epoch), "orange thick");
  if (length <= DOTTED) chart.dots(sequence(epoch + 1), values, "orange dots");
  chart.dots([epoch], [values[epoch]], "orange mark");
  const caption = [
    asGap ? "A straight fall means that each epoch removes the same share of what is left." : "",
    floored ? `The dashed line is the minimum, ${number(leastCost)}.` : "",
    recordedCosts ? `Green is the stochastic run, to epoch ${whole(recorded.length - 1)}.` : "",
  ];
  return { title: "The cost, epoch by epoch", caption };
}
