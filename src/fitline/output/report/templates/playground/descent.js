// Batch gradient descent on the means xx, xy and yy, as solvers/gradient_descent.py runs it.

const MOST_PRODUCTS = 1e8; // in one run, so that the page answers at once
const MOST_NUMBERS = 4e6;
const PATIENCE = 20_000; // epochs, for a run that was given no number

function dot(a, b) {
  let sum = 0;
  for (let j = 0; j < a.length; j++) sum += a[j] * b[j];
  return sum;
}

// The mean of (h − y) x. A wide model comes rotated, so that xx is only a diagonal.
function gradient(theta, { xx, xy }) {
  if (Array.isArray(xx[0])) return xx.map((row, j) => dot(row, theta) - xy[j]);
  return xx.map((curvature, j) => curvature * theta[j] - xy[j]);
}

// The cost above its minimum. Near there the terms of the cost cancel, and those of θ − θ* do not.
function excess(theta, slope, { xy, yy, optimum }, leastCost) {
  const cost = (dot(theta, slope) - dot(theta, xy) + yy) / 2;
  if (Math.abs(cost - leastCost) > 1e-8 * yy) return Math.max(cost - leastCost, 0);
  const error = theta.map((value, j) => value - optimum[j]);
  return Math.max(dot(error, slope) / 2, 0);
}

function coefficients(theta, features) {
  return features.toCoefficients.map((row) => dot(row, theta));
}

function relativeError(theta, { toCoefficients, exact, yardstick }, k) {
  return Math.abs(dot(toCoefficients[k], theta) - exact[k]) / yardstick[k];
}

function distance(theta, features) {
  return Math.max(...features.exact.map((_, k) => relativeError(theta, features, k)));
}

function isWithin(tolerance, theta, features) {
  return features.exact.every((_, k) => relativeError(theta, features, k) <= tolerance);
}

function stableBelow({ steepest }, momentum) {
  return (2 * (1 + momentum)) / steepest;
}

function mostEpochs({ xx, xy }, rules) {
  const affordable = Math.min(MOST_PRODUCTS / xx.flat().length, MOST_NUMBERS / xy.length);
  return Math.min(rules.mostEpochs, 1000 * Math.floor(affordable / 1000));
}

// Run from zero for so many epochs or, if that is null, until the coefficients have converged.
function descend(features, { rate, momentum, epochs }, { leastCost, rules }) {
  const unstable = rate >= stableBelow(features, momentum);
  const most = mostEpochs(features, rules);
  const run = { features, rate, momentum, unstable, thetas: [], excesses: [] };
  const ended = (end) => ({ ...run, end, epochs: run.thetas.length - 1 });
  let theta = features.xy.map(() => 0);
  let velocity = theta;

  for (let epoch = 0; ; epoch++) {
    const slope = gradient(theta, features);
    const above = excess(theta, slope, features, leastCost);
    const overflows = !Number.isFinite(dot(theta, slope)) || above > rules.largestCost;
    if (epoch > 0 && overflows) return ended("overflowed");
    run.thetas.push(theta);
    run.excesses.push(above);

    const exploded = leastCost + above > (rules.exploded * features.yy) / 2;
    if (unstable && exploded && epoch >= 3) return ended("exploded");
    const arrived = epochs === null && isWithin(rules.stopWithin, theta, features);
    if (arrived || epoch === (epochs ?? PATIENCE)) return ended("finished");
    if (epoch === most) return ended("cut short");

    velocity = slope.map((value, j) => value + momentum * velocity[j]);
    theta = theta.map((value, j) => value - rate * velocity[j]);
  }
}

// By how many factors of e the error falls in an epoch, along a direction of this curvature.
// The error is multiplied by a root z of z² − (1 + momentum − rate · curvature) z + momentum.
function decay(curvature, rate, momentum) {
  const step = rate * curvature;
  if (step < 1e-8 * (1 - momentum) ** 2) return step / (1 - momentum);
  const half = Math.abs(1 + momentum - step) / 2;
  const root = half ** 2 < momentum ? Math.sqrt(momentum) : half + Math.sqrt(half ** 2 - momentum);
  return -Math.log(Math.max(root, 1e-300));
}

// The most momentum that does not carry descent past the minimum in the flattest direction.
function criticalMomentum({ flattest }, rate) {
  return (1 - Math.sqrt(rate * flattest)) ** 2;
}

function slowestDecay({ steepest, flattest }, rate, momentum) {
  return Math.min(decay(steepest, rate, momentum), decay(flattest, rate, momentum));
}
