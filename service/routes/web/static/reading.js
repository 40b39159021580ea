// These functions put a dataset's JSON into words.

const DELIMITERS = { ",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", whitespace: "spaces" };
const DATE_ORDERS = { dmy: "day first", mdy: "month first", ymd: "year first" };
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function describeReading({ rows, columns, read }) {
  const facts = [
    read.sheet && `the sheet "${read.sheet}"`,
    read.encoding,
    read.delimiter && `cells separated by ${DELIMITERS[read.delimiter] ?? read.delimiter}`,
    read.decimal && (read.decimal === "," ? "decimal commas" : "decimal points"),
    read.header === false && "no header",
    read.date_order && `dates with the ${DATE_ORDERS[read.date_order]}`,
    read.na_values?.length && `missing values written as ${read.na_values.join(" or ")}`,
  ].filter(Boolean);
  const shape = `${count(rows, "row")} and ${count(columns.length, "column")}`;
  const details = facts.length ? ` (${facts.join(", ")})` : "";
  return `The file has ${shape}. It was read as ${read.format.toUpperCase()}${details}.`;
}

export function describeColumn(column) {
  const missing = column.missing && `${column.missing.toLocaleString("en")} missing`;
  return [describeValues(column), missing].filter(Boolean).join("; ");
}

function describeValues({ type, min, max, unit, top, distinct }) {
  if (top) {
    const levels = Object.keys(top).sort((a, b) => top[b] - top[a]).slice(0, 3);
    const more = distinct > levels.length ? ` and ${(distinct - levels.length).toLocaleString("en")} more` : "";
    return levels.map((level) => (level.length > 30 ? `${level.slice(0, 29)}…` : level)).join(", ") + more;
  }
  if (min === undefined) return "";
  const spell = (value) =>
    type === "date"
      ? new Date(value * 1000).toISOString().slice(0, 10)
      : value.toLocaleString("en", { maximumSignificantDigits: 6, useGrouping: "min2" });
  return `${spell(min)} to ${spell(max)}${unit && unit !== "%" ? ` (${unit})` : ""}`;
}
