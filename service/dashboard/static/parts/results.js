// Where a model is right and wrong, and what it depends on.

import { get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, number, percent, runTitle } from "../lib/format.js";
import { judged } from "../lib/metrics.js";
import { card, clipped, empty, field, fold, later, select } from "./basics.js";
import { chart } from "./chart.js";
import { bars, table } from "./tables.js";

const MOST_BARS = 10;
const ERRORS = { log_loss: "log loss", rmse: "RMSE" };

/** What has since been deleted, or was never measured, is no failure of the page. */
const absent = (error) => {
  if ([404, 422].includes(error.status)) return empty(error.message);
  throw error;
};

export function errorsCard(run, signal) {
  const { scores, rows } = judged(run.metrics);
  if (run.request.task === "regression") {
    const about = "A sample of held-out rows. On the dashed line, the prediction is exact.";
    return card("Predicted against actual", about, later(scatter(run, signal)));
  }
  const about = `Counts of ${rows} rows. Those on the diagonal are right.`;
  return card("Confusion matrix", about, later(confusion(run, scores.confusion).catch(absent)));
}

async function confusion(run, counts) {
  if (!counts) return empty("There are too many classes for a matrix.");
  const labels = (await get(path`models/${runTitle(run)}`)).classes.map(String);
  const isDense = labels.length > 6;
  // Many long names do not fit side by side, so the columns go by the numbers of the rows.
  const isNumbered = isDense && labels.some((label) => label.length > 3);
  const head = labels.map((title, at) =>
    isNumbered ? h("span", { title }, at + 1) : clipped(title),
  );
  const rows = labels.map((label, actual) => {
    const title = [clipped(label), isNumbered && h("span.ordinal", {}, actual + 1)];
    const total = counts[actual].reduce((sum, n) => sum + n) || 1;
    const cell = (n, predicted) =>
      h(
        `span.cell.${n === 0 ? "none" : actual === predicted ? "right" : "wrong"}`,
        { "--share": n / total, title: `${percent(n / total)} of ${label}` },
        count(n),
      );
    return [title, ...counts[actual].map(cell)];
  });
  const kind = isDense ? "matrix.dense" : "matrix";
  return table("Counts", [["Predicted →", h("br"), "Actual ↓"], ...head], rows, kind);
}

async function scatter(run, signal) {
  const { items } = await get(path`runs/${run.id}/predictions`);
  if (!items.length) return empty("No rows were held out.");
  const series = [
    { label: "Predicted", dots: 6 },
    { label: "Exact", dashed: true },
  ];
  const axes = { x: { label: "Actual", ticks: [] }, y: { label: "Predicted" } };
  const plot = chart({ ...axes, series, signal });
  const targets = typeof items[0].actual === "object" ? Object.keys(items[0].actual) : null;
  const target =
    targets &&
    select(
      targets.map((name) => [name, name]),
      { onchange: draw },
    );
  function draw() {
    const of = (value) => (target ? value[target.value] : value);
    const points = items.map(({ actual, predicted }) => [of(actual), of(predicted)]);
    const ends = [Math.min, Math.max].map((end) => end(...points.map(([actual]) => actual)));
    plot.draw([points, ends.map((end) => [end, end])]);
  }
  draw();
  return [target && field("Target", target), plot.element];
}

export function importanceCard(run) {
  const about = h("span", {}, "How much the error rises when a column is shuffled.");
  const measured = get(path`models/${runTitle(run)}/importance`).then(({ metric, columns }) => {
    const error = [run.request.target].flat().length > 1 ? "scaled error" : ERRORS[metric];
    fill(about, `How much the ${error} rises when a column is shuffled.`);
    const most = columns[0].importance;
    const entries = columns.map(({ name, importance }) => [
      name,
      most > 0 ? importance / most : 0,
      number(Number(importance.toPrecision(3))),
    ]);
    const rest = entries.slice(MOST_BARS);
    const more = rest.length > 0 && fold(`${count(rest.length)} more`, bars(rest));
    return [bars(entries.slice(0, MOST_BARS)), more];
  });
  return card("Importance", about, later(measured.catch(absent)));
}
