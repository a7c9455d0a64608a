// Between a mapping as the spec states it, and as the editor's form holds it.

export const FORMS = {
  text: "text",
  ...Object.fromEntries(
    ["integer", "decimal", "double", "boolean", "date", "dateTime"].map((name) => [`xsd:${name}`, name]),
  ),
  language: "text in a language",
  link: "link",
};
export const TESTS = {
  equals: "equals",
  not_equals: "does not equal",
  less_than: "is less than",
  at_most: "is at most",
  greater_than: "is greater than",
  at_least: "is at least",
  in: "is one of",
  contains: "contains",
  exists: "has a value",
  absent: "has no value",
};

export const hole = (field) => `{${field.replace(/[\\{}]/g, "\\$&")}}`;

export function formOf(transformation) {
  const { properties = {}, ...rest } = transformation;
  const rows = Object.entries(properties).map(([term, value]) => ({
    term,
    field: value.field ?? value,
    form: value.type ?? "text",
    extra: "",
  }));
  return {
    node: "",
    class: "",
    edge: "",
    from: "",
    to: "",
    each: "",
    ...rest,
    isEdge: "edge" in rest,
    rows,
    conditions: [],
  };
}

export function transformationOf(form) {
  const properties = {};
  for (const row of form.rows.filter((entry) => entry.term && entry.field)) {
    properties[row.term] = row.term in properties ? [properties[row.term], valueOf(row)].flat() : valueOf(row);
  }
  const stated = {
    ...(form.isEdge ? { edge: form.edge, from: form.from, to: form.to } : { node: form.node, class: form.class }),
    each: form.each,
    when: form.conditions.map(conditionOf),
    properties,
  };
  return Object.fromEntries(Object.entries(stated).filter(([, value]) => Object.keys(value).length));
}

function valueOf({ field, form, extra }) {
  if (form === "link") return { iri: extra + hole(field) };
  if (form === "language") return { field, language: extra || "en" };
  return form === "text" ? field : { field, type: form };
}

function conditionOf({ field, test, value }) {
  if (test === "exists" || test === "absent") return { field, exists: test === "exists" };
  return { field, [test]: test === "in" ? value.split(",").map((item) => item.trim()) : value };
}
