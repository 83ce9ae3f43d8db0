// The pieces that every page is made of.

import { fill, go, h } from "../lib/dom.js";
import { askForKey } from "../lib/key.js";

export const heading = (title, about, ...actions) =>
  h(
    "header.heading",
    {},
    h("div", {}, h("h1", { tabIndex: -1 }, title), about && h("p.muted", {}, about)),
    h("div.row", {}, actions),
  );

export const card = (title, about, ...content) =>
  h(
    "section.card.stack",
    { ariaLabel: title },
    h("div", {}, h("h2", {}, title), about && h("p.muted", {}, about)),
    content,
  );

export const fold = (title, ...content) =>
  h("details", {}, h("summary", {}, title), h("div.stack", {}, content));

export const clipped = (text) => h("span.clipped", { title: text }, text);

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

/** `options` are [value, label] pairs. */
export const select = (options, properties) =>
  h(
    "select",
    properties,
    options.map(([value, label]) => h("option", { value }, label)),
  );

export const badge = (text) =>
  h(`span.badge.${text === "production" ? "succeeded" : "plain"}`, {}, text);
export const stateBadge = (state) => h(`span.badge.${state}`, {}, state);
export const loading = () => h("p.loading", { role: "status" }, "Loading…");
export const empty = (text, action) => h("div.empty", {}, h("p", {}, message(text)), action);

/** Parts, with dots between them. */
export const dotted = (...parts) =>
  parts.filter(Boolean).flatMap((p, at) => (at ? [" · ", p] : [p]));

/** The service's messages put names between backticks. */
const message = (text) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** Of several of one kind, the first is shown and the others are folded away. */
export function warnings(notices) {
  const kinds = [...Map.groupBy(notices, ({ code }) => code).values()].map((alike) => {
    const [first, ...others] = alike.map((notice) => h("p", {}, message(notice.message)));
    return [first, others.length > 2 ? fold(`${others.length} more like this`, others) : others];
  });
  return kinds.length > 0 && h("div.notice", {}, kinds);
}

export function failure(error) {
  const onclick = async () => (await askForKey("")) && go(location.hash || "#/");
  const remedy = error.code === "role_too_low" && h("button", { onclick }, "Use another key");
  return h("p.notice.error", { role: "alert" }, message(error.message), " ", remedy);
}

/** An element that shows what the promise gives, once it does. */
export function later(promise) {
  const element = h("div.stack", {}, loading());
  promise.catch(failure).then((content) => fill(element, content));
  return element;
}

/**
 * An event handler that runs once at a time, and shows in `outcome` what it gives or throws.
 * `work` is given a `go` that does nothing once the visitor has left the page.
 */
export function attempt(outcome, work) {
  return async (event) => {
    event.preventDefault();
    const button = event.submitter ?? event.currentTarget;
    // Not `disabled`, which would take the focus away.
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    const goIfStillHere = (fragment) => void (outcome.isConnected && go(fragment));
    fill(outcome, await work(goIfStillHere).catch(failure));
    button.ariaBusy = null;
  };
}

export const outcomeArea = () => h("div.outcome.stack", { ariaLive: "polite" });
