// What a run came to, and why, in sentences.

const NARROW_FROM = 20; // the condition number of a valley
const QUICK = 0.3; // a decay at which the error falls tenfold in 8 epochs

function number(value, digits = 6, roundingMode = "halfExpand") {
  const size = Math.abs(value);
  const notation = size >= 1e9 || (size > 0 && size < 1e-4) ? "scientific" : "standard";
  const options = { maximumSignificantDigits: digits, notation, roundingMode };
  const text = (value + 0).toLocaleString("en-US", options);
  return text.replace("E", "e").replaceAll("-", "−");
}

const whole = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${whole(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (share, digits = 2) => `${number(100 * share, digits)}%`;
const portion = (share) => (share < 1e-4 ? `one part in ${number(1 / share, 2)}` : percent(share));
const condition = ({ steepest, flattest }) => steepest / flattest;

// Beyond a trillion, the flattest curvature may be mere rounding.
function conditionText(features) {
  return condition(features) > 1e12 ? "over a trillion" : number(condition(features), 3);
}

// Rounded down, so that the rate which is shown is itself stable.
function limitText(features, momentum) {
  return number(stableBelow(features, momentum) * (1 - 1e-12), 5, "trunc");
}

function verdict(run, data) {
  if (run.unstable) return { kind: "unstable", ...explosion(run) };
  const reasons = [paceReason(run), shapeReason(run, data)];
  if (run.end === "cut short") reasons.push(`This page stops at ${count(run.epochs, "epoch")}.`);
  const { closeEnough } = data.rules;
  const left = distance(run.thetas.at(-1), run.features);
  if (left <= closeEnough) {
    const arrival = run.thetas.findLastIndex(
      (theta) => !isWithin(closeEnough, theta, run.features),
    );
    const outcome = `Converged: within a millionth of the exact answer
      from epoch ${whole(arrival + 1)}.`;
    return { kind: "converged", outcome, reasons };
  }
  // With a margin for the swings that momentum makes.
  const more =
    Math.log((2 * left) / closeEnough) / slowestDecay(run.features, run.rate, run.momentum);
  const needed =
    more > 1e12 ? "more than a trillion" : `about ${number(Math.ceil(more), 2, "ceil")}`;
  return {
    kind: "short",
    outcome: `Not converged after ${count(run.epochs, "epoch")}.`,
    reasons: [
      `A coefficient is still ${percent(left, 3)} from the exact answer,`,
      `and it needs ${needed} more ${more <= 1 ? "epoch" : "epochs"}.`,
      ...reasons,
    ],
  };
}

function explosion({ features, rate, momentum, epochs, end }) {
  const growth = Math.expm1(-decay(features.steepest, rate, momentum));
  const limit = limitText(features, momentum);
  if (growth < 1e-9) {
    return {
      outcome: `The rate is right on the stable limit of ${limit}.`,
      reasons: ["Each step lands as high on the far side as it began, so descent never settles."],
    };
  }
  const reasons = ["Each step overshoots the bottom and lands higher on the far side."];
  if (growth < 1) {
    reasons.push(`The swings grow by ${percent(growth)} an epoch.`);
  } else if (growth < Infinity) {
    reasons.push(`Each swing is ${number(1 + growth, 3)} times the last.`);
  }
  if (end === "exploded") {
    reasons.push(
      `The run stops at epoch ${whole(epochs)}, with the cost over a million times its first.`,
    );
  } else if (end === "overflowed") {
    reasons.push(`At epoch ${whole(epochs + 1)} the numbers are too large to work with.`);
  } else {
    reasons.push("More epochs would only make it worse.");
  }
  return { outcome: `Diverging: the rate is past the stable limit of ${limit}.`, reasons };
}

// What the rate or the momentum is to blame for, if anything.
function paceReason({ features, rate, momentum }) {
  const { steepest, flattest } = features;
  const pace = slowestDecay(features, rate, momentum);
  const share = rate / stableBelow(features, momentum);
  if (pace >= QUICK) return "";

  const swinging = momentum > 0 && pace >= -Math.log(momentum) / 2 - 1e-12;
  const enough = criticalMomentum(features, rate);
  if (swinging && 1 - enough > 1.5 * (1 - momentum)) {
    return `The momentum is too high: it carries descent past the minimum and back, and the swings
      shrink by only ${percent(-Math.expm1(-pace))} an epoch. Try less.`;
  }
  if (share > 0.9) {
    const slowest = decay(steepest, rate, momentum) === pace;
    const advice = slowest ? "A lower rate would be faster." : "It cannot go much higher.";
    return `The rate is near the stable limit, so each step overshoots and descent zigzags
      from side to side. ${advice}`;
  }
  // The rate that serves the steepest and the flattest direction alike, or one safely below it.
  const best = Math.min(
    (2 * (1 + momentum)) / (steepest + flattest),
    0.8 * stableBelow(features, momentum),
  );
  const gain = slowestDecay(features, best, momentum) / pace;
  if (share < 0.25 && gain > 2) {
    const faster =
      gain < 1000 && condition(features) > 1.5
        ? `about ${number(gain, 2)} times as fast`
        : "far faster";
    return `The rate is small, ${portion(share)} of the stable limit, so the steps are short.
      A rate of ${number(best, 2)} would be ${faster}.`;
  }
  return "";
}

// What the shape of the cost is to blame for, and the cure.
function shapeReason({ features, rate, momentum }, data) {
  const ratio = condition(features);
  if (features.view.axes.length === 1) return "";
  if (ratio < NARROW_FROM) {
    const shape = ratio < 1.05 ? "round" : "fairly round";
    return `The bowl is ${shape} (its condition number is ${number(ratio, 2)}),
      so one rate suits every direction.`;
  }
  const share = -Math.expm1(-decay(features.flattest, rate, momentum));
  const valley = `The cost is a narrow valley, which curves ${conditionText(features)} times as
    sharply across as along (its condition number). The walls limit the rate, and along the floor
    an epoch covers ${share < 0.1 ? "only " : ""}${portion(share)} of the way that is left.`;
  if (condition(data.scaled) < Math.min(ratio / 2, 1e12)) {
    return `${valley} Scale the features, and the condition number
      falls to ${conditionText(data.scaled)}.`;
  }
  const cause = "The columns are correlated, which scaling does not cure.";
  const enough = criticalMomentum(features, rate);
  if (momentum >= 0.99 || 1 - momentum < 1.5 * (1 - enough)) return `${valley} ${cause}`;
  return `${valley} ${cause} More momentum would build speed along the floor.`;
}
