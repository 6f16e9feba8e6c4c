// The playground's state, and the controls that change it. The controls only ever mirror the state.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("playground-data").textContent);
const RATE_SLIDER = { least: 1e-3, most: 5 }; // times the stable limit without momentum

let settings = data.settings;
let run = null;
let epoch = 0;
let timer = null;

const chosenFeatures = () => (settings.scaled ? data.scaled : data.raw);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const rounded = (value, digits) => Number(value.toPrecision(digits));

// The rate's slider is logarithmic. These go between a rate and its share of the way along.
function rateAt(share) {
  const { least, most } = RATE_SLIDER;
  return stableBelow(chosenFeatures(), 0) * least * (most / least) ** share;
}

function shareOf(rate) {
  return clamp(Math.log(rate / rateAt(0)) / Math.log(rateAt(1) / rateAt(0)), 0, 1);
}

// Run afresh. The view stays at its epoch, unless that was the last.
function change(changes, source = null) {
  const wasLast = run === null || epoch === run.epochs;
  settings = { ...settings, ...changes };
  const isFitted = Object.keys(settings).every((key) => settings[key] === data.settings[key]);
  const epochs = isFitted ? (data.fittedEpochs ?? settings.epochs) : settings.epochs;
  run = descend(chosenFeatures(), { ...settings, epochs }, data);
  showSettings(source);
  const { kind, outcome, reasons } = verdict(run, data);
  element("verdict").className = kind;
  element("outcome").textContent = (data.recordedCosts ? "Batch descent. " : "") + outcome;
  element("reasons").textContent = reasons.join(" ");
  show(wasLast ? run.epochs : Math.min(epoch, run.epochs));
}

// The control that is the `source` of a change is left as the reader has it.
function showSettings(source) {
  const { rate, momentum, scaled, epochs } = settings;
  const brief = (value) => (String(value).length > 12 ? rounded(value, 6) : value);
  const typed = { rate: brief(rate), momentum: brief(momentum), epochs: epochs ?? "" };
  for (const [id, value] of Object.entries(typed)) {
    if (id !== source) element(id).value = value;
    element(id).removeAttribute("aria-invalid");
  }
  element("fault").textContent = "";
  element("scaled").checked = scaled;
  element("momentum-slider").value = momentum;
  const slider = element("rate-slider");
  if (source !== slider.id) slider.value = Math.round(slider.max * shareOf(rate));
  slider.setAttribute(
    "aria-valuetext",
    number(rate) + (run.unstable ? ", past the stable limit" : ""),
  );

  const limit = limitText(run.features, momentum);
  element("limit").textContent = `stable to ${limit}`;
  element("unstable").style.left = `${100 * shareOf(stableBelow(run.features, momentum))}%`;
}

function show(chosen) {
  epoch = chosen;
  const cost = data.leastCost + run.excesses[epoch];
  const position = `Epoch ${whole(epoch)} of ${whole(run.epochs)}, cost ${number(cost)}`;
  const slider = element("epoch");
  slider.max = run.epochs;
  slider.value = epoch;
  slider.setAttribute("aria-valuetext", position);
  element("position").textContent = position;
  element("printed").textContent = `Learning rate ${number(run.rate)}, momentum
    ${number(run.momentum)}, ${settings.scaled ? "scaled" : "raw"} features. ${position}.`;

  showPanel("fit", data.scatter ? linePanel : barPanel);
  showPanel("path", run.features.view.axes.length === 1 ? parabolaPanel : contourPanel);
  showPanel("cost", costPanel, element("gap").checked);

  const now = coefficients(run.thetas[epoch], run.features);
  const rows = data.terms.map((term, k) => tableRow(term, now[k], run.features.exact[k]));
  element("now").textContent = `epoch ${whole(epoch)}`;
  element("coefficients").replaceChildren(...rows);
  element("costs").replaceChildren(tableRow("cost", cost, data.leastCost));
}

function showPanel(name, draw, ...options) {
  const [heading, svg, legend] = element(`${name}-panel`).children;
  const { title, caption } = draw(svg, run, epoch, data, ...options);
  heading.textContent = title;
  legend.textContent = caption.join(" ");
  svg.setAttribute("aria-label", `${title}, at epoch ${whole(epoch)}`);
}

function tableRow(name, ...values) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const row = make("tr");
  row.append(make("th", { scope: "row", textContent: name }));
  for (const value of values) {
    row.insertCell().append(make("data", { value, textContent: number(value) }));
  }
  return row;
}

function pause() {
  clearTimeout(timer);
  timer = null;
  element("play").textContent = "Play";
}

// The first epochs are shown one by one. Later strides are odd, so that a zigzag is seen as one.
function play() {
  element("play").textContent = "Pause";
  timer = setTimeout(
    () => {
      show(Math.min(epoch + 1 + 2 * Math.floor(epoch / 40), run.epochs));
      if (epoch < run.epochs) play();
      else pause();
    },
    Math.max(40, 600 / (1 + epoch / 4)),
  );
}

// A value that cannot be used is pointed out, and the last run stays.
function onTyping(id, isValid, rule) {
  const input = element(id);
  input.addEventListener("input", () => {
    const value = input.value === "" ? null : input.valueAsNumber;
    if (!input.validity.badInput && isValid(value)) {
      change({ [id]: value }, id);
    } else {
      input.setAttribute("aria-invalid", "true");
      element("fault").textContent = rule;
    }
  });
}

const on = (id, event, respond) =>
  element(id).addEventListener(event, ({ target }) => respond(target));

onTyping("rate", (rate) => rate > 0, "The rate must be a number above 0.");
onTyping(
  "momentum",
  (momentum) => momentum !== null && momentum >= 0 && momentum < 1,
  "The momentum must be at least 0, and below 1.",
);
onTyping(
  "epochs",
  (epochs) => epochs === null || (Number.isInteger(epochs) && epochs >= 0),
  "The epochs must be a whole number, or empty to run until converged.",
);
on("rate-slider", "input", ({ id, value, max }) =>
  change({ rate: rounded(rateAt(value / max), 3) }, id),
);
on("momentum-slider", "input", (slider) => change({ momentum: slider.valueAsNumber }));
on("scaled", "change", (box) => change({ scaled: box.checked }));
on("gap", "change", () => show(epoch));
on("epoch", "input", (slider) => {
  pause();
  show(slider.valueAsNumber);
});
on("step", "click", () => {
  pause();
  show(epoch === run.epochs ? 0 : epoch + 1);
});
on("play", "click", () => {
  if (timer !== null) return pause();
  if (epoch === run.epochs) show(0);
  play();
});
on("reset", "click", () => {
  pause();
  run = null;
  change(data.settings);
});
// After Back, a browser may have put old values into the controls.
addEventListener("pageshow", () => change({}));

element("playground-body").hidden = false;
change({});
