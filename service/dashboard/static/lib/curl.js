// A call as a command for a POSIX shell.

import { currentKey } from "./key.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** JSON without the characters that a terminal obeys, or that a page hides or alters. */
const visibleJson = (value) =>
  JSON.stringify(value).replace(/(?! )[\p{C}\p{Z}]/gu, (found) =>
    found.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );

export const curl = (url, body) =>
  [
    `curl ${quoted(url)}`,
    currentKey() && '-H "Authorization: Bearer $FITSERVE_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(visibleJson(body))}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
