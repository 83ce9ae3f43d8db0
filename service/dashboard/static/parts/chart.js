// Line and scatter charts, drawn by uPlot.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";

const COLOURS = 6;
const dark = matchMedia("(prefers-color-scheme: dark)");
const tone = ({ dashed }, at) => (dashed ? "--muted" : `--series-${at % COLOURS}`);
const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(name);

/**
 * `x` and `y` are { label, log, show, ticks, counts }; an axis that `counts` has whole ticks, and
 * one with `ticks`, even none, has margins. `series` is a list of { label, dots, line, dashed }.
 * `draw` takes a list of [x, y] points for each series.
 */
export function chart({ x, y, series, signal, height = 280 }) {
  const element = h("div.chart", { role: "img", ariaLabel: `${y.label} against ${x.label}` });
  const [across, up] = [scale(x), scale(y)];
  const options = {
    width: 300,
    height,
    padding: [10, 20, 0, 0],
    legend: { markers: { stroke: (_, at) => `var(${tone(series[at - 1], at - 1)})` } },
    cursor: { y: false, drag: { x: false } },
    scales: { x: { time: false, range: x.ticks ? padded : tight }, y: { range: y.log && padded } },
    axes: [
      { ...across.axis, space: (_, __, low, high) => 25 + widthOf([low, high].map(across.text)) },
      { ...up.axis, size: (_, labels) => 12 + widthOf(labels ?? []) },
    ],
    series: [{ label: x.label, value: across.value }, ...series.map(styled(up))],
  };
  const plot = new uPlot(options, [[], ...series.map(() => [])], element);
  const sizes = new ResizeObserver(() =>
    requestAnimationFrame(() => plot.setSize({ width: element.clientWidth || 300, height })),
  );
  sizes.observe(element);
  dark.addEventListener("change", () => plot.redraw(), { signal });
  signal.addEventListener("abort", () => (sizes.disconnect(), plot.destroy()));

  function draw(lists) {
    // One row for each point, since several points may share an x.
    const rows = lists.flatMap((points, at) =>
      points.map(([a, b]) => ({ at, a: across.place(a), b: up.place(b) })),
    );
    const [xs, ...ys] = [[], ...lists.map(() => [])];
    for (const { at, a, b } of rows.sort((p, q) => p.a - q.a)) {
      if (a == null || b == null) continue;
      if (xs.at(-1) !== a || ys[at].at(-1) != null) {
        xs.push(a);
        for (const values of ys) values.push(null);
      }
      ys[at][xs.length - 1] = b;
    }
    plot.setData([xs, ...ys]);
  }
  return { element, draw };
}

const widthOf = (labels) => 7.5 * Math.max(4, ...labels.map((label) => label.length));

const tight = (_, low, high) => [Math.floor(low ?? 0), Math.max(high, Math.floor(low) + 1)];

function padded(_, low, high) {
  const margin = (high - low || 1) * 0.04;
  return low == null ? [0, 1] : [low - margin, high + margin];
}

function scale({ label, log, show = number, ticks, counts }) {
  const place = (value) => (log ? (value > 0 ? Math.log10(value) : null) : value);
  const text = (placed) => (placed == null ? "–" : show(log ? 10 ** placed : placed));
  const axis = {
    label,
    font: "12px system-ui",
    labelFont: "12px system-ui",
    labelSize: 20,
    size: 30,
    stroke: colour("--muted"),
    grid: { stroke: colour("--line"), width: 1 },
    ticks: { show: false },
    values: (_, splits) => splits.map(text),
  };
  if (counts)
    axis.incrs = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));
  if (ticks?.length) axis.splits = () => ticks.map(place);
  else if (log) axis.splits = (_, __, low, high) => roundLogarithms(low, high);
  return { place, axis, text, value: (_, placed) => text(placed) };
}

/** The logarithms of a few round numbers between 10^low and 10^high. */
function roundLogarithms(low, high) {
  const span = high - low;
  if (span < 1) return roundNumbers(10 ** low, 10 ** high).map(Math.log10);
  const factors = span > 2.5 ? [1] : [1, 2, 5];
  const found = [];
  for (let power = Math.floor(low); power <= high; power += Math.ceil(span / 7) || 1) {
    found.push(...factors.map((factor) => power + Math.log10(factor)));
  }
  return found.filter((tick) => low <= tick && tick <= high);
}

function roundNumbers(low, high) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = unit * [1, 2, 5, 10].find((factor) => (high - low) / (factor * unit) <= 6);
  const ticks = Array.from({ length: 7 }, (_, at) => (Math.ceil(low / step) + at) * step);
  return ticks.filter((tick) => tick <= high);
}

const styled =
  (up) =>
  ({ label, dots, line = !dots, dashed }, at) => {
    const stroke = colour(tone({ dashed }, at));
    const fill = line ? stroke : () => `${stroke()}80`;
    return {
      label,
      stroke,
      width: dashed ? 1 : 2,
      dash: dashed && [6, 6],
      spanGaps: true,
      value: up.value,
      points: { show: Boolean(dots), size: dots, width: 0, fill },
      ...(line ? {} : { paths: () => null }),
    };
  };
