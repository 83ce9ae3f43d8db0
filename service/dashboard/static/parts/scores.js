// A model's metrics, beside the baseline.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { judged, metricsIn } from "../lib/metrics.js";
import { card, fold } from "./basics.js";
import { table } from "./tables.js";

const SIDES = Object.entries({
  validation: "Held out",
  test: "Test",
  baseline: "Baseline",
  train: "Training",
  challenger: "Challenger",
  incumbent: "Incumbent",
});

export function scoresCard({ metrics, request: { task, target } }) {
  const { scores, rows } = judged(metrics);
  const guess = task === "regression" ? "the mean" : "the commonest class";
  const about = [
    `On ${count(scores.row_count, `${rows} row`)}. The baseline always guesses ${guess}.`,
    [target].flat().length > 1 && " Each figure is the mean over the targets.",
  ];
  const tiles = metricsIn(scores)
    .slice(0, 4)
    .map((metric) => tile(metric, scores, metrics.baseline));
  const verdict =
    metrics.beats_incumbent != null &&
    h("p", {}, `It ${metrics.beats_incumbent ? "beats" : "does not beat"} the incumbent.`);
  const all = fold("All metrics", everyMetric(metrics));
  return card("Scores", about, h("div.tiles", {}, tiles), verdict, all);
}

function tile({ name, label, hint, show, sign }, scores, baseline) {
  const isBetter = sign * (scores[name] - baseline[name]) > 0;
  const versus = `${isBetter ? "beats" : "no better than"} baseline ${show(baseline[name])}`;
  return h(
    "div.tile",
    {},
    h("h3", {}, label),
    h("strong", {}, show(scores[name])),
    baseline[name] != null && h(isBetter ? "p.better" : "p.worse", {}, versus),
    h("p.muted", {}, hint),
  );
}

function everyMetric(metrics) {
  const sides = SIDES.filter(([side]) => metrics[side]);
  const spread = metrics.folds?.spread;
  const head = ["Metric", ...sides.map(([, title]) => title), ...(spread ? ["± over folds"] : [])];
  const rows = metricsIn(metrics.train, metrics.validation).map(({ name, label, hint, show }) => [
    h("span", { title: hint }, label),
    ...sides.map(([side]) => show(metrics[side][name])),
    ...(spread ? [show(spread[name])] : []),
  ]);
  return table("All metrics", head, rows);
}
