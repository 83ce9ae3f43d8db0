// A card for each column: its distribution, its type, and whether to learn from it.

import { get, path, post } from "../lib/api.js";
import { h, link } from "../lib/dom.js";
import { count, number, percent } from "../lib/format.js";
import { attempt, outcomeArea, select } from "./basics.js";
import { bars } from "./tables.js";

const AT_ONCE = 48;
const BARS = 4;
const TYPES = Object.entries({ number: "Number", category: "Category", datetime: "Date" });

/** Columns that the visitor unticks are kept in the set `excluded`. */
export async function columnCards(dataset, excluded) {
  const [cards, outcome, sampled] = [h("div.columns"), outcomeArea(), h("span.muted")];
  async function addCards() {
    const offset = cards.children.length;
    const query = { offset, limit: AT_ONCE };
    const found = await get(path`datasets/${dataset.id}/distributions`, { query });
    for (const [at, spread] of found.columns.entries()) {
      cards.append(columnCard(dataset, dataset.columns[offset + at], spread, excluded));
    }
    more.hidden = cards.children.length === dataset.columns.length;
    if (found.row_count < dataset.row_count) {
      sampled.textContent = `The bars count a sample of ${count(found.row_count, "row")}.`;
    }
  }
  const more = h("button", { onclick: attempt(outcome, addCards) }, "Show more columns");
  await addCards();
  return [cards, h("div.row", {}, more, sampled), outcome];
}

function columnCard(dataset, column, spread, excluded) {
  const { name, type, distinct, missing } = column;
  const outcome = outcomeArea();
  const onsubmit = attempt(outcome, async (go) => {
    const query = { type: `${name}:${types.value}` };
    go(link("datasets", (await post(path`datasets/${dataset.id}/reread`, { query })).id));
  });
  const apply = h("button.primary", { hidden: true }, "Apply");
  const types = select(TYPES, { value: type, ariaLabel: `Type of ${name}` });
  types.onchange = () => (apply.hidden = types.value === type);
  const used = h("input", {
    type: "checkbox",
    checked: !excluded.has(name),
    ariaLabel: `Learn from ${name}`,
  });
  used.onchange = () => (used.checked ? excluded.delete(name) : excluded.add(name));
  const gaps = missing > 0 && h("span.gaps", {}, `${count(missing)} missing`);
  return h(
    "form.column",
    { onsubmit, ariaLabel: name },
    h("label", { title: name }, used, h("h3.clipped", {}, name)),
    type === "category" || spread.values?.length <= BARS ? shares(spread) : histogram(spread),
    h("footer", {}, h("p.muted", {}, `${count(distinct)} distinct`, gaps), types),
    apply,
    outcome,
  );
}

function shares({ values, counts, other }) {
  if (!counts.length) return h("p.muted", {}, "No values");
  const total = counts.reduce((sum, n) => sum + n, other);
  const shown = values.length > BARS ? BARS - 1 : BARS;
  const entries = values.slice(0, shown).map((value, at) => [String(value), counts[at]]);
  const rest = entries.reduce((left, [, n]) => left - n, total);
  if (rest) entries.push(["(others)", rest]);
  return bars(entries.map(([label, n]) => [label, n / total, percent(n / total)]));
}

function histogram({ values, edges, counts }) {
  const text = (value) => (typeof value === "string" ? value.slice(0, 10) : number(value));
  const [marks, most] = [(values ?? edges).map(text), Math.max(...counts)];
  const bin = (n, at) => {
    const range = values ? marks[at] : `${marks[at]} to ${marks[at + 1]}`;
    return h(n ? "span.some" : "span", {
      "--length": n / most,
      title: `${range}: ${count(n, "row")}`,
    });
  };
  const ariaLabel = `Histogram, highest at ${marks[counts.indexOf(most)]}`;
  return h(
    "div",
    {},
    h("div.histogram", { role: "img", ariaLabel }, counts.map(bin)),
    h("p.ends.muted", {}, h("span", {}, marks[0]), h("span", {}, marks.at(-1))),
  );
}
