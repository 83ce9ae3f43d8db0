// The form that starts a run.

import { post } from "../lib/api.js";
import { h, link } from "../lib/dom.js";
import { attempt, field, fold, outcomeArea, select } from "./basics.js";

const SIZES = { space: { hidden_units: [10, 25, 50, 100, 200, 400, 800] } };
const NETWORKS = {
  "Standard (bpnn)": {},
  "Most accurate (bpnn best)": { spec: { type: "bpnn", preset: "best" } },
  "Quickest (fnnrw)": { spec: { type: "fnnrw" } },
  "In rounds (fnnrw iterative)": { spec: { type: "fnnrw", solver: "iterative", subsets: 4 } },
  "Try both for a minute (auto)": { spec: { type: "auto" } },
  "Search hidden units (fnnrw)": { spec: { type: "fnnrw" }, search: SIZES },
  "Search settings (bpnn)": { search: {} },
};
const TASKS = {
  "By the target": {},
  Classification: { task: "classification" },
  Regression: { task: "regression" },
};
const VALIDATIONS = {
  "By the table's size": {},
  "Each row once (5 folds)": { validation: { folds: 5 } },
  "A random fifth": { validation: { fraction: 0.2 } },
  "The last rows": { validation: { order_by: "$row" } },
  None: { validation: "none" },
};

/** A select whose options stand for fields of the request. */
function choice(options) {
  const element = select(Object.keys(options).map((label) => [label, label]));
  return Object.assign(element, { fields: () => options[element.value] });
}

export function trainingForm(dataset, excluded) {
  const names = dataset.columns.map(({ name }) => [name, name]);
  const target = select([["", "Choose a column"], ...names], { required: true });
  const [network, task, validation] = [NETWORKS, TASKS, VALIDATIONS].map(choice);
  const model = h("input", { value: dataset.name, required: true });
  const limit = h("input", { type: "number", min: 0, step: "any", placeholder: "None" });
  const placeholder = '{"spec": {"type": "bpnn", "epochs": 50}, "class_weight": "balanced"}';
  const extra = h("textarea", { rows: 2, placeholder, spellcheck: false });
  const outcome = outcomeArea();

  const onsubmit = attempt(outcome, async (go) => {
    const json = {
      dataset: dataset.id,
      target: target.value,
      model: model.value.trim(),
      exclude: [...excluded].filter((name) => name !== target.value),
      time_limit: limit.value ? limit.valueAsNumber : undefined,
      ...network.fields(),
      ...task.fields(),
      ...validation.fields(),
      ...parsed(extra.value),
    };
    go(link("runs", (await post("runs", { json })).id));
  });

  return h(
    "form.stack",
    { onsubmit },
    h(
      "div.fields.wide",
      {},
      field("Column to predict", target),
      field("Network", network),
      field("Model name", model),
      h("button.primary", {}, "Train"),
    ),
    outcome,
    fold(
      "More options",
      h(
        "div.fields.wide",
        {},
        field("Task", task),
        field("Held-out rows", validation),
        field("Time limit in seconds", limit),
      ),
      field("Any other fields of the run, as JSON", extra),
    ),
  );
}

function parsed(text) {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The other fields are not valid JSON: ${error.message}`);
  }
}
