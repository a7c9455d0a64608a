// The mapping editor: a form that starts from the draft, beside the sample and the triples that it would give.
import { FORMS, TESTS, formOf, hole, transformationOf } from "./form.js";
import { Card, Empty, Failure, Loaded, Statements, address, api, count, html, useAction, useLoad } from "./kit.js";
import { useState } from "./vendor/libraries.js";

const replaced = (items, place, item) => (item ? items.with(place, item) : items.toSpliced(place, 1));
const same = (values) => Object.fromEntries(values.map((value) => [value, value]));

export function Editor({ name, report, data, mayEdit, save }) {
  const [title, setTitle] = useState(report.draft.name);
  const [forms, setForms] = useState(report.draft.transformations.map(formOf));
  const mapping = { ...report.draft, name: title, enabled: true, transformations: forms.map(transformationOf) };
  const body = { shape: report.shape.name, mapping };
  const preview = useLoad(
    () => api(`mappings/${name}/preview`, { method: "POST", body }),
    [JSON.stringify(mapping)],
    250,
  );
  const saving = useAction((enabled) => save({ ...mapping, enabled }));
  const isReady = mayEdit && preview.data && !preview.isLoading && !saving.isBusy;
  const nodes = forms.filter((form) => !form.isEdge).map((form) => form.node);
  const add = (start) => setForms([...forms, formOf(start)]);
  return html`
    ${["class", "property"].map(
      (role) => html`
      <datalist id=${role}>${data.terms.filter((entry) => entry.roles.includes(role)).map((entry) => html`<option value=${entry.term}>${entry.labels.join(", ")}</option>`)}</datalist>`,
    )}
    <datalist id="nodes">${nodes.map((node) => html`<option value=${node} />`)}</datalist>
    <div class="heading">
      <label class="row">Mapping <input value=${title} onInput=${(event) => setTitle(event.target.value)} /></label>
      <small class="grow">for ${count(report.shape.count, "waiting record")}</small>
      <a class="button" href=${address(name, "mapping")}>Cancel</a>
      <button disabled=${!isReady} onClick=${() => saving.run(false)}>Save disabled</button>
      <button class="primary" disabled=${!isReady} onClick=${() => saving.run(true)}>Enable</button>
    </div>
    <${Failure} error=${saving.error} />
    <div class="columns editor">
      <div>
        ${forms.map(
          (form, place) => html`
          <${Transformation} form=${form} fields=${report.fields} onChange=${(edited) => setForms(replaced(forms, place, edited))} />`,
        )}
        <div class="row">
          <button onClick=${() => add({ node: nodes[0] ?? "" })}>Add a node</button>
          <button onClick=${() => add({ edge: "", from: nodes[0] ?? "", to: nodes[1] ?? "" })}>Add an edge</button>
        </div>
      </div>
      <div>
        <${Card} title="Sample" aside=${html`<small>${report.shape.place}</small>`}>
          <pre>${typeof report.sample === "string" ? report.sample : JSON.stringify(report.sample, null, 1)}</pre>
        <//>
        <${Card} title="Preview" aside=${preview.data && html`<small>${count(preview.data.total, "triple")} from the first records</small>`}>
          <${Loaded} state=${preview}>${Preview}<//>
        <//>
      </div>
    </div>`;
}

const Preview = ({ rows, rejects, yaml }) => html`
  ${
    rejects.length > 0 &&
    html`<ul class="notice bad plain">${rejects
      .slice(0, 5)
      .map(
        ({ field, value, reason }) => html`<li>${field}: ${value === null ? "it" : `“${value}”`} ${reason}.</li>`,
      )}</ul>`
  }
  ${rows.length ? html`<div class="short"><${Statements} rows=${rows} /></div>` : html`<${Empty}>The samples give no triples.<//>`}
  <details><summary>As YAML</summary><pre>${yaml}</pre></details>`;

// Inputs for the keys of an object.
function controls(object, onChange) {
  const set = (key) => (event) => onChange({ ...object, [key]: event.target.value });
  return {
    text: (key, label, list) =>
      html`<input aria-label=${label} placeholder=${label} list=${list} value=${object[key]} onInput=${set(key)} spellcheck=${false} />`,
    choice: (key, label, options) =>
      html`<${Choice} value=${object[key]} onChange=${set(key)} ...${{ label, options }} />`,
    remove: (what) =>
      html`<button class="quiet" aria-label="Remove this ${what}" title="Remove" onClick=${() => onChange(null)}>✕</button>`,
  };
}

const Choice = ({ label, options, value, onChange }) => html`
  <select aria-label=${label} onChange=${onChange}>
    ${Object.entries({ [value]: value, ...options }).map(([key, text]) => html`<option value=${key} selected=${key === value}>${text}</option>`)}
  </select>`;

function Transformation({ form, fields, onChange }) {
  const { text, choice, remove } = controls(form, onChange);
  const lists = fields.flatMap((field) => [...field.matchAll(/\[\]/g)].map((end) => field.slice(0, end.index + 2)));
  const identifier = fields.find((field) => form.node.endsWith(hole(field))) ?? "";
  const identify = (event) =>
    event.target.value && onChange({ ...form, node: form.node.split("{")[0] + hole(event.target.value) });
  const section = (key, Row, fresh, action) => html`
    ${form[key].map((row, place) => html`<${Row} ...${{ row, fields }} onChange=${(edited) => onChange({ ...form, [key]: replaced(form[key], place, edited) })} />`)}
    <button class="quiet" onClick=${() => onChange({ ...form, [key]: [...form[key], { field: fields[0], ...fresh }] })}>+ ${action}</button>`;
  return html`
    <${Card} title=${form.isEdge ? "Edge" : "Node"} aside=${remove("transformation")}>
      <div class="fields">
        ${
          form.isEdge
            ? html`
          <label>Property ${text("edge", "Edge property", "property")}</label>
          <label>From ${text("from", "From", "nodes")}</label>
          <label>To ${text("to", "To", "nodes")}</label>`
            : html`
          <label>Class ${text("class", "Class", "class")}</label>
          <label>Identifier <${Choice} label="Identifier" options=${{ "": "as in the IRI", ...same(fields) }} value=${identifier} onChange=${identify} /></label>
          <label>IRI ${text("node", "IRI")}</label>`
        }
        ${lists.length > 0 && html`<label>One for each ${choice("each", "One for each", { "": "record", ...same(lists) })}</label>`}
      </div>
      <h3>Properties</h3>
      ${section("rows", Property, { term: "", form: "text", extra: "" }, "Add a property")}
      <h3>Only when</h3>
      ${section("conditions", Condition, { test: "equals", value: "" }, "Add a condition")}
    <//>`;
}

function Property({ row, fields, onChange }) {
  const { text, choice, remove } = controls(row, onChange);
  const extra = { link: "Start of the IRI, such as ex:site/", language: "Language, such as en" }[row.form];
  return html`<div class="line">
    ${choice("field", "Field", same(fields))} → ${text("term", `Property for ${row.field}`, "property")}
    ${choice("form", `Type of ${row.field}`, FORMS)} ${extra && text("extra", extra)} ${remove("property")}
  </div>`;
}

function Condition({ row, fields, onChange }) {
  const { text, choice, remove } = controls(row, onChange);
  return html`<div class="line">
    ${choice("field", "Tested field", same(fields))} ${choice("test", "Test", TESTS)}
    ${!["exists", "absent"].includes(row.test) && text("value", row.test === "in" ? "Values, with commas between" : "Value")} ${remove("condition")}
  </div>`;
}
