// Type mapping: sources with their mappings, uploads, and the shapes that still need one.
import { Editor } from "./editor.js";
import {
  Ago,
  Badge,
  Card,
  Empty,
  Failure,
  Loaded,
  Table,
  address,
  api,
  count,
  download,
  html,
  number,
  useAction,
  useLoad,
} from "./kit.js";
import { useState } from "./vendor/libraries.js";

export function Mapping({ name, version, status, query, refresh }) {
  const [changes, setChanges] = useState(0);
  const [saved, setSaved] = useState(null);
  const state = useLoad(() => api(`mappings/${name}`), [version, changes]);
  const reload = () => {
    setChanges(changes + 1);
    refresh();
  };
  // After a refusal too, so that a second try starts from the spec as it now is.
  const save = async (method, change) => {
    const result = await api(`mappings/${name}`, { method, body: { stamp: state.data.stamp, ...change } }).finally(
      reload,
    );
    setSaved({ ...result, version });
    location.hash = address(name, "mapping");
  };
  const toggle = useAction((mapping, enabled) => save("PATCH", { mapping, enabled }));
  const mayEdit = status.may_edit;
  return html`<${Loaded} state=${state}>${(data) => {
    const chosen = data.shapes.find((entry) => entry.shape.name === query.shape && entry.draft);
    if (chosen)
      return html`<${Editor} key=${query.shape} report=${chosen} ...${{ name, data, mayEdit }} save=${(mapping) => save("POST", { mapping })} />`;
    return html`
      ${saved?.version === version && saved && html`<${Saved} saved=${saved} file=${data.file} />`}
      <${Failure} error=${toggle.error} />
      <${Waiting} ...${{ name, data, mayEdit, toggle }} />
      ${data.sources.map((source) => html`<${Source} ...${{ source, data, mayEdit, toggle }} />`)}
      ${data.takes_uploads && html`<${Uploads} uploads=${data.uploads} ...${{ name, mayEdit, reload }} />`}`;
  }}<//>`;
}

const Saved = ({ saved, file }) =>
  saved.is_saved
    ? html`<p class="notice good" role="status">Saved to ${file}. Imports that were waiting for it load in a moment.</p>`
    : html`<p class="notice warn" role="status">
      The specs are read-only here. Put this file into their repository as ${file}.
      ${saved.is_masked && "What may be secret stands as *** in it, so take only its mappings. "}
      <button onClick=${() => download(saved.text, file.split("/").pop())}>Download the spec</button>
    </p>`;

const Waiting = ({ name, data, mayEdit, toggle }) => html`
  <${Card} title="Needs transformations (${data.shapes.length})">
    ${
      data.shapes.length
        ? html`
      <${Table} columns=${["Shape", "#Records", "Imports", ""]}>${data.shapes.map(
        ({ shape, fields, remarks, draft, mappings }) => html`<tr>
        <td><span class="iri">${fields.join(", ") || "no keys"}</span><pre class="remarks">${remarks.join("\n")}</pre></td>
        <td class="number">${number(shape.count)}</td>
        <td>${shape.imports.slice(0, 3).join(", ")}${shape.imports.length > 3 && ` and ${shape.imports.length - 3} more`}</td>
        <td class="number">
          ${draft && html`<a class="button primary" href=${address(name, "mapping", { shape: shape.name })}>Map it</a>`}
          ${
            mayEdit &&
            data.sources[0].mappings
              .filter(
                (entry) => mappings.includes(entry.name) && !entry.enabled && data.own_mappings.includes(entry.name),
              )
              .map(
                (entry) =>
                  html`<button class="primary" onClick=${() => toggle.run(entry.name, true)}>Enable ${entry.name}</button>`,
              )
          }
        </td>
      </tr>`,
      )}<//>`
        : html`<${Empty}>No import is waiting.<//>`
    }
  <//>`;

const Source = ({ source, data, mayEdit, toggle }) => html`
  <${Card} title=${source.place} aside=${html`<small>${count(source.imports, "import")}${source.waiting > 0 && `, ${source.waiting} waiting`}</small>`}>
    ${
      source.mappings.length
        ? html`
      <${Table} columns=${["Mapping", "Covers", "Makes", "#Transformations", ""]}>${source.mappings.map(
        (mapping) => html`<tr>
        <td>${mapping.name} ${!mapping.enabled && html`<${Badge}>disabled<//>`}</td>
        <td><span class="iri">${mapping.keys?.join(", ") ?? "every record"}</span> ${mapping.files.length > 0 && html`<small>in ${mapping.files.join(", ")}</small>`}</td>
        <td class="iri">${mapping.classes.join(", ")}</td>
        <td class="number">${mapping.transformations}</td>
        <td class="number">${
          mayEdit &&
          data.own_mappings.includes(mapping.name) &&
          html`
          <button disabled=${toggle.isBusy} onClick=${() => toggle.run(mapping.name, !mapping.enabled)}>${mapping.enabled ? "Disable" : "Enable"}</button>`
        }</td>
      </tr>`,
      )}<//>`
        : html`<${Empty}>No mappings yet. RDF files need none.<//>`
    }
  <//>`;

function Uploads({ name, uploads, mayEdit, reload }) {
  const path = (file) => `mappings/${name}/uploads/${encodeURIComponent(file)}`;
  const send = useAction(async (input) => {
    const files = [...input.files];
    input.value = "";
    for (const file of files) await api(path(file.name), { method: "PUT", body: file }).finally(reload);
  });
  const remove = useAction((file) => api(path(file), { method: "DELETE" }).finally(reload));
  const chooser = html`
    <label class="button primary">${send.isBusy ? "Uploading…" : "Upload files"}
      <input type="file" class="unseen" multiple disabled=${send.isBusy} onChange=${(event) => send.run(event.target)} />
    </label>`;
  return html`
    <${Card} title="Uploads" aside=${mayEdit && chooser}>
      <${Failure} error=${send.error ?? remove.error} />
      ${
        uploads.length
          ? html`
        <${Table} columns=${["File", "#Bytes", "Uploaded", ""]}>${uploads.map(
          (upload) => html`<tr>
          <td>${upload.name}</td>
          <td class="number">${number(upload.size)}</td>
          <td><${Ago} time=${upload.time} /></td>
          <td class="number">${mayEdit && html`<button onClick=${() => remove.run(upload.name)}>Remove with its quads</button>`}</td>
        </tr>`,
        )}<//>`
          : html`<${Empty}>An uploaded file is an import like any other, and starts a run.<//>`
      }
    <//>`;
}
