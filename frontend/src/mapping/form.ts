// Between a mapping as the spec states it, and as the editor's form holds it. What the form has no control for, such
// as a function or a lookup, is carried along as it is written.
import type { Choices } from "../kit/controls";

export type Json = string | boolean | null | Json[] | Keys;
export type Keys = { [key: string]: Json };

export interface PropertyRow {
  id: number;
  term: string;
  field: string;
  /** One of `VALUE_KINDS`, or any datatype. */
  kind: string;
  /** The language, or the start of a link's IRI. */
  extra: string;
  written?: Json;
}

export interface ConditionRow {
  id: number;
  field: string;
  test: string;
  value: string;
  written?: Json;
}

/** Where an edge starts or ends: the id of a node of the form, whose IRI it follows, or else a template. */
export type End = number | string;

export interface TransformationForm {
  id: number;
  isEdge: boolean;
  /** The id of the node with whose IRI this one's starts. `iri` is then only the rest. */
  parent?: number;
  iri: string;
  class: string;
  edge: string;
  from: End;
  to: End;
  each: string;
  properties: PropertyRow[];
  conditions: ConditionRow[];
  written: Keys;
}

export interface MappingForm {
  name: string;
  transformations: TransformationForm[];
  written: Keys;
  /** Each transformation as the spec has it, by what the form makes of it. One that is not touched stays as it is. */
  originals: Record<string, Keys>;
}

const DATATYPES = ["integer", "decimal", "double", "boolean", "date", "dateTime"];
export const VALUE_KINDS: Choices = [
  ["text", "text"],
  ...DATATYPES.map((name) => [`xsd:${name}`, name] as const),
  ["language", "text in a language"],
  ["link", "link"],
];
export const TESTS: Choices = [
  ["equals", "equals"],
  ["not_equals", "does not equal"],
  ["less_than", "is less than"],
  ["at_most", "is at most"],
  ["greater_than", "is greater than"],
  ["at_least", "is at least"],
  ["in", "is one of"],
  ["not_in", "is none of"],
  ["contains", "contains"],
  ["exists", "has a value"],
  ["absent", "has no value"],
];
export const takesList = (test: string) => test === "in" || test === "not_in";
export const takesNoValue = (test: string) => test === "exists" || test === "absent";

export const hole = (field: string) => `{${field.replace(/[\\{}]/g, "\\$&")}}`;
export const nextId = (items: { id: number }[]) => Math.max(-1, ...items.map((item) => item.id)) + 1;

const isKeys = (value: Json | undefined): value is Keys =>
  typeof value === "object" && !!value && !Array.isArray(value);
const asList = (value: Json | undefined) => (Array.isArray(value) ? value : value == null ? [] : [value]);

export function formOf({ name, transformations, enabled: _, ...written }: Keys): MappingForm {
  const stated = asList(transformations).filter(isKeys);
  const plain = stated.map(transformationForm);
  const nodes = plain.filter((form) => form.iri);
  const end = (template: End) => nodes.find((node) => node.iri === template)?.id ?? template;
  const linked = plain.map((form) => {
    const outer = nodes.filter((node) => form.each && form.iri.startsWith(`${node.iri}/`));
    const [parent] = outer.sort((a, b) => b.iri.length - a.iri.length);
    const iri = form.iri.slice(parent?.iri.length);
    return { ...form, parent: parent?.id, iri, from: end(form.from), to: end(form.to) };
  });
  const originals = linked.map((form, place) => [JSON.stringify(transformationOf(form, linked)), stated[place]]);
  return { name: String(name), transformations: linked, written, originals: Object.fromEntries(originals) };
}

export function transformationForm(stated: Keys, id: number): TransformationForm {
  const { properties, when, ...written } = stated;
  function take(key: string): string {
    const value = written[key];
    if (typeof value !== "string") return "";
    delete written[key];
    return value;
  }
  const values = Object.entries(isKeys(properties) ? properties : {}).flatMap(([term, all]) =>
    asList(all).map((value) => ({ term, value })),
  );
  return {
    id,
    isEdge: "edge" in stated,
    iri: take("node"),
    class: take("class"),
    edge: take("edge"),
    from: take("from"),
    to: take("to"),
    each: take("each"),
    properties: values.map(({ term, value }, place) => ({ id: place, term, ...propertyControls(value) })),
    conditions: asList(when).map((condition, place) => ({ id: place, ...conditionControls(condition) })),
    written,
  };
}

function propertyControls(value: Json): Omit<PropertyRow, "id" | "term"> {
  const keys = typeof value === "string" ? { field: value } : isKeys(value) ? value : {};
  const { field, type, language, iri } = keys;
  const names = Object.keys(keys).sort().join();
  if (names === "field") return { field: String(field), kind: "text", extra: "" };
  if (names === "field,type") return { field: String(field), kind: String(type), extra: "" };
  if (names === "field,language") return { field: String(field), kind: "language", extra: String(language) };
  const [, start, linked] = (names === "iri" && String(iri).match(/^([^\\{}]*)\{([^\\{}]+)\}$/)) || [];
  if (linked) return { field: linked, kind: "link", extra: start ?? "" };
  return { field: "", kind: "", extra: "", written: value };
}

function conditionControls(condition: Json): Omit<ConditionRow, "id"> {
  const { field, ...tests } = isKeys(condition) ? condition : ({} as Keys);
  const [[test, operand] = ["", null], ...others] = Object.entries(tests);
  if (typeof field === "string" && !others.length && TESTS.some(([known]) => known === test)) {
    const text = String(operand);
    if (test === "exists" && ["true", "false"].includes(text)) {
      return { field, test: text === "true" ? "exists" : "absent", value: "" };
    }
    const isPlainList = Array.isArray(operand) && operand.every((item) => /^[^,\s]([^,]*[^,\s])?$/.test(String(item)));
    if (takesList(test) && isPlainList) return { field, test, value: operand.join(", ") };
    if (!takesList(test) && !takesNoValue(test) && typeof operand === "string") return { field, test, value: operand };
  }
  return { field: "", test: "", value: "", written: condition };
}

/** A node's whole template. */
export function iriOf(end: End | undefined, all: TransformationForm[]): string {
  if (typeof end !== "number") return end ?? "";
  const node = all.find((form) => form.id === end);
  return node ? iriOf(node.parent, all) + node.iri : "";
}

/** Its edges go with a node, and the nodes within it keep their IRIs. */
export function without(removed: TransformationForm, all: TransformationForm[]): TransformationForm[] {
  return all
    .filter((form) => ![form.id, form.from, form.to].includes(removed.id))
    .map((form) =>
      form.parent === removed.id ? { ...form, parent: removed.parent, iri: removed.iri + form.iri } : form,
    );
}

/** What has to be filled in before the form stands for a mapping. */
export function gapIn({ name, transformations }: MappingForm): string | undefined {
  if (!name.trim()) return "Give the mapping a name.";
  const unnamed = transformations.flatMap((form) => form.properties).find((row) => !row.term);
  return unnamed && `Name the property for ${unnamed.field}, or remove it.`;
}

export function mappingOf({ name, transformations, written, originals }: MappingForm): Keys {
  const stated = transformations.map((form) => transformationOf(form, transformations));
  return { name, ...written, transformations: stated.map((keys) => originals[JSON.stringify(keys)] ?? keys) };
}

function transformationOf(form: TransformationForm, all: TransformationForm[]): Keys {
  const properties = new Map<string, Json[]>();
  for (const row of form.properties) {
    properties.set(row.term, [...(properties.get(row.term) ?? []), propertyValue(row)]);
  }
  const stated = {
    ...(form.isEdge
      ? { edge: form.edge, from: iriOf(form.from, all), to: iriOf(form.to, all) }
      : { node: iriOf(form.id, all), class: form.class }),
    each: form.each,
    when: form.conditions.map(conditionOf),
    properties: Object.fromEntries([...properties].map(([term, values]) => [term, values[1] ? values : values[0]])),
  };
  const filled = Object.entries(stated).filter(([, value]) => Object.keys(value).length);
  return { ...(Object.fromEntries(filled) as Keys), ...form.written };
}

function propertyValue({ field, kind, extra, written }: PropertyRow): Json {
  if (written !== undefined) return written;
  if (kind === "link") return { iri: extra + hole(field) };
  if (kind === "language") return { field, language: extra };
  return kind === "text" ? field : { field, type: kind };
}

function conditionOf({ field, test, value, written }: ConditionRow): Json {
  if (written !== undefined) return written;
  if (takesNoValue(test)) return { field, exists: test === "exists" };
  return { field, [test]: takesList(test) ? value.split(",").map((item) => item.trim()) : value };
}
