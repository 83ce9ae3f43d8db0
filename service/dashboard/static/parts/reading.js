// The overrides of how a file is read.

import { h } from "../lib/dom.js";
import { field, select } from "./basics.js";

const choice = (name, ...options) => select([["", "Automatic"], ...options], { name });
const typed = (name, placeholder, type) => h("input", { name, placeholder, type });
const DELIMITERS = ["comma", "semicolon", "tab", "space"].map((name) => [name, name]);

export const readingFields = () =>
  h(
    "div.fields",
    {},
    field("Delimiter", choice("delimiter", ...DELIMITERS, ["|", "bar"])),
    field("Decimal mark", choice("decimal", [".", "1.5"], [",", "1,5"])),
    field("Header", choice("header", ["true", "In the first row"], ["false", "None"])),
    field("Total row", choice("total_row", ["true", "Leave it out"], ["false", "Keep it"])),
    field("Skip rows", typed("skip_rows", "Automatic", "number")),
    field("Date format", typed("date_format", "e.g. %d/%m/%Y")),
    field("Encoding", typed("encoding", "e.g. cp1251")),
    field("Sheet", typed("sheet", "Name or number")),
    field("Missing value", typed("missing", "e.g. -999")),
    field("Type", typed("type", "e.g. zip:category")),
  );

/** The form's filled fields, as a query. */
export const queryOf = (form) => [...new FormData(form)].filter(([, value]) => value !== "");
