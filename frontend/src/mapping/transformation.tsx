// The form for one node or edge.
import { asChoices, Button, type Choices, Select, TextInput } from "../kit/controls";
import { Card } from "../kit/layout";
import {
  type ConditionRow,
  type End,
  hole,
  iriOf,
  type Json,
  nextId,
  type PropertyRow,
  TESTS,
  type TransformationForm,
  takesList,
  takesNoValue,
  VALUE_KINDS,
} from "./form";

interface Props {
  form: TransformationForm;
  all: TransformationForm[];
  fields: string[];
  /** The fields that are known to tell the records apart. */
  distinct: string[];
  onChange(changed: Partial<TransformationForm>): void;
  onRemove(): void;
}

const BY_PLACE = "$place";
const OTHER_IRI = "other";

/** With the row of this id changed, or removed if there are no changes. */
function edited<Row extends { id: number }>(rows: Row[], id: number, changed?: Partial<Row>): Row[] {
  return changed
    ? rows.map((row) => (row.id === id ? { ...row, ...changed } : row))
    : rows.filter((row) => row.id !== id);
}

/** The fields of a list's items all start alike, and a dropdown shows only the start. */
const titleOf = (field: string, { each }: TransformationForm) =>
  each && field.startsWith(each) ? `…${field.slice(each.length)}` : field;

export function Transformation(props: Props) {
  const { form, fields, onChange, onRemove } = props;
  const { properties, conditions } = form;
  const choices = fields.map((name) => [name, titleOf(name, form)] as const);
  const noun = form.isEdge ? "edge" : "node";
  const lists = fields.flatMap((field) => [...field.matchAll(/\[\]/g)].map((end) => field.slice(0, end.index + 2)));
  const field = fields.find((name) => name.startsWith(form.each)) ?? "";
  return (
    <Card
      title={form.isEdge ? `Edge ${form.edge}` : `Node ${form.class}`}
      aside={<Remove what={noun} onClick={onRemove} />}
    >
      <div class="fields">
        {form.isEdge ? <EdgeFields {...props} /> : <NodeFields {...props} />}
        {(lists.length > 0 || form.each) && (
          <Select
            label="One for each"
            isCaptioned
            value={form.each}
            choices={[["", "record"], ...asChoices([...new Set(lists)])]}
            onChange={(each) => onChange({ each })}
          />
        )}
      </div>
      {Object.keys(form.written).length > 0 && <AsWritten value={form.written} />}
      {properties.length > 0 && <h3>Properties</h3>}
      {properties.map((row) => (
        <Property
          key={row.id}
          {...{ row, choices }}
          onChange={(changed) => onChange({ properties: edited(properties, row.id, changed) })}
        />
      ))}
      {conditions.length > 0 && <h3>Only when</h3>}
      {conditions.map((row) => (
        <Condition
          key={row.id}
          {...{ row, choices }}
          onChange={(changed) => onChange({ conditions: edited(conditions, row.id, changed) })}
        />
      ))}
      <Button
        look="quiet"
        onClick={() =>
          onChange({
            properties: [...properties, { id: nextId(properties), term: "", field, kind: "text", extra: "" }],
          })
        }
      >
        + Add a property
      </Button>
      <Button
        look="quiet"
        onClick={() =>
          onChange({ conditions: [...conditions, { id: nextId(conditions), field, test: "equals", value: "" }] })
        }
      >
        + Add a condition
      </Button>
    </Card>
  );
}

function NodeFields({ form, all, fields, distinct, onChange }: Props) {
  const item = form.each ? [`${form.each}.$index`] : [];
  const place = (form.parent === undefined ? ["$file", "$row", ...item] : item).map(hole).join("/");
  const start = form.iri.split("{")[0];
  const templates = new Map([
    [BY_PLACE, start + place],
    ...fields.map((field) => [field, start + hole(field)] as const),
  ]);
  const identifier = [...templates].find(([, template]) => template === form.iri)?.[0] ?? "";
  const choices: Choices = [
    ...(identifier ? [] : [["", "as in the IRI"] as const]),
    ...fields.map(
      (field) => [field, titleOf(field, form) + (distinct.includes(field) ? " (never repeats)" : "")] as const,
    ),
    [BY_PLACE, form.each ? "its place in the list" : "its row in the file"],
  ];
  return (
    <>
      {!form.written.class && (
        <TextInput
          label="Class"
          isCaptioned
          list="class"
          value={form.class}
          onChange={(text) => onChange({ class: text })}
        />
      )}
      {!form.written.node && (
        <>
          <Select
            label="Identifier"
            isCaptioned
            value={identifier}
            choices={choices}
            onChange={(chosen) => onChange({ iri: templates.get(chosen) ?? form.iri })}
          />
          <TextInput label="IRI" isCaptioned value={form.iri} onChange={(iri) => onChange({ iri })} />
        </>
      )}
      {form.parent !== undefined && (
        <small class="whole">
          Its IRI starts with <span class="iri">{iriOf(form.parent, all)}</span>, so no two of those share it.{" "}
          <Button look="quiet" onClick={() => onChange({ parent: undefined, iri: iriOf(form.id, all) })}>
            Edit the whole IRI
          </Button>
        </small>
      )}
    </>
  );
}

function EdgeFields({ form, all, onChange }: Props) {
  return (
    <>
      <TextInput
        label="Property"
        isCaptioned
        list="property"
        value={form.edge}
        onChange={(edge) => onChange({ edge })}
      />
      {!form.written.from && <EdgeEnd label="From" end={form.from} all={all} onChange={(from) => onChange({ from })} />}
      {!form.written.to && <EdgeEnd label="To" end={form.to} all={all} onChange={(to) => onChange({ to })} />}
    </>
  );
}

interface EndProps {
  label: string;
  end: End;
  all: TransformationForm[];
  onChange(end: End): void;
}

function EdgeEnd({ label, end, all, onChange }: EndProps) {
  const nodes = all.filter((form) => !form.isEdge && !form.written.node);
  return (
    <>
      <Select
        label={label}
        isCaptioned
        value={typeof end === "number" ? String(end) : OTHER_IRI}
        choices={[...nodes.map(({ id }) => [String(id), iriOf(id, all)] as const), [OTHER_IRI, "another IRI"]]}
        onChange={(chosen) => onChange(chosen === OTHER_IRI ? iriOf(end, all) : Number(chosen))}
      />
      {typeof end === "string" && <TextInput label={`${label} the IRI`} isCaptioned value={end} onChange={onChange} />}
    </>
  );
}

interface RowProps<Row> {
  row: Row;
  choices: Choices;
  /** Without changes, it removes the row. */
  onChange(changed?: Partial<Row>): void;
}

function Property({ row, choices, onChange }: RowProps<PropertyRow>) {
  const isPlain = row.written === undefined;
  const extra = { link: "Start of the IRI, such as ex:site/", language: "Language, such as en" }[row.kind];
  return (
    <div class="line">
      {row.written === undefined ? (
        <Select label="Field" value={row.field} choices={choices} onChange={(field) => onChange({ field })} />
      ) : (
        <AsWritten value={row.written} />
      )}
      →
      <TextInput
        label={isPlain ? `Property for ${row.field}` : "Property"}
        list="property"
        value={row.term}
        onChange={(term) => onChange({ term })}
      />
      {isPlain && (
        <Select
          label={`Type of ${row.field}`}
          value={row.kind}
          choices={VALUE_KINDS}
          onChange={(kind) => onChange({ kind, extra: kind === "language" ? "en" : "" })}
        />
      )}
      {extra && <TextInput label={extra} value={row.extra} onChange={(text) => onChange({ extra: text })} />}
      <Remove what="property" onClick={() => onChange()} />
    </div>
  );
}

function Condition({ row, choices, onChange }: RowProps<ConditionRow>) {
  return (
    <div class="line">
      {row.written === undefined ? (
        <>
          <Select label="Tested field" value={row.field} choices={choices} onChange={(field) => onChange({ field })} />
          <Select label="Test" value={row.test} choices={TESTS} onChange={(test) => onChange({ test })} />
          {!takesNoValue(row.test) && (
            <TextInput
              label={takesList(row.test) ? "Values, with commas between" : "Value"}
              value={row.value}
              onChange={(value) => onChange({ value })}
            />
          )}
        </>
      ) : (
        <AsWritten value={row.written} />
      )}
      <Remove what="condition" onClick={() => onChange()} />
    </div>
  );
}

function AsWritten({ value }: { value: Json }) {
  return (
    <code class="as-written" title="This stays as it is written in the spec">
      {JSON.stringify(value, null, 1).replace(/\n\s*/g, " ")}
    </code>
  );
}

function Remove({ what, onClick }: { what: string; onClick(): void }) {
  return (
    <Button look="quiet" label={`Remove this ${what}`} onClick={onClick}>
      ✕
    </Button>
  );
}
