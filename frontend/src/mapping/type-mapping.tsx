// The tab of a map spec: the records that still need a mapping, its sources with their mappings, and its uploads.
import { useEffect, useState } from "preact/hooks";
import { type Query, specAddress } from "../kit/address";
import { Button, ConfirmButton } from "../kit/controls";
import { Badge, Card, offsetIn, Table } from "../kit/layout";
import { type Action, useAction, useLoad } from "../kit/loading";
import { Empty, Failure, Loaded, Message } from "../kit/messages";
import { type ListPage, usePages } from "../kit/pages";
import { count, listing, number } from "../kit/text";
import { startRun } from "../overview/state";
import type { Status, TabProps } from "../project";
import { Editor, HELD_WHILE_DISABLED } from "./editor";
import type { HeldShape, MappingSummary, MapSpec, Source } from "./map-spec";
import { Reading } from "./reading";
import { loadMapSpec, type Report, SavedNotice, save } from "./saving";
import { Uploads } from "./uploads";

const HELD_WITHOUT =
  "Files with its records are held, and keep their quads, until they get another mapping or are removed.";

interface Editing {
  name: string;
  spec: MapSpec;
  mayEdit: boolean;
  edit: Action<[mapping: string, what: "enable" | "disable" | "delete"], void>;
}

export function TypeMapping({ name, version, status, query }: TabProps) {
  const load = useLoad(() => loadMapSpec(name), [name], { every: 10, version });
  const [report, setReport] = useState<Report>();
  useFirstRun(status, load.data);
  function view(spec: MapSpec) {
    const { shape, mapping, upload } = query;
    const key = JSON.stringify(query);
    if (shape || mapping)
      return <Editor key={key} {...{ name, shape, mapping }} file={spec.file} onSaved={setReport} />;
    if (!upload && !query.source)
      return <Summary {...{ name, spec, status, version, query, report }} onSaved={setReport} />;
    const source = upload ? spec.uploads.find((known) => known.name === upload)?.source : offsetIn(query.source) - 1;
    return <Reading key={key} {...{ name, spec, upload }} source={source ?? -1} onSaved={setReport} />;
  }
  return <Loaded load={load}>{view}</Loaded>;
}

/** The files of a new spec arrive before Airflow has loaded its DAG, so their upload could start no run. */
function useFirstRun({ name, dag, versions, may_edit }: Status, spec: MapSpec | undefined) {
  const isDue = may_edit && dag?.run === null && !versions.length && Boolean(spec?.uploads.length);
  useEffect(() => {
    // If it fails, the spec shows as not built, and Run now says why.
    if (isDue) startRun(name).catch(() => {});
  }, [isDue, name]);
}

interface SummaryProps extends Omit<TabProps, "project"> {
  spec: MapSpec;
  report?: Report;
  onSaved(report: Report | undefined): void;
}

function Summary({ name, spec, status, version, query, report, onSaved }: SummaryProps) {
  const { stamp } = spec;
  const edit: Editing["edit"] = useAction(async (mapping, what) => {
    onSaved(undefined);
    const saved = await (what === "delete"
      ? save(name, "POST", { stamp, mapping: null, replaces: mapping })
      : save(name, "PATCH", { stamp, mapping, enabled: what === "enable" }));
    onSaved({ ...saved, consequence: { enable: undefined, disable: HELD_WHILE_DISABLED, delete: HELD_WITHOUT }[what] });
  });
  const editing = { name, spec, mayEdit: status.may_edit, edit };
  return (
    <>
      <SavedNotice report={report} file={spec.file} />
      <Failure error={edit.error} />
      <Card title={`Needs a mapping (${spec.shapes.length})`}>
        {spec.shapes.length ? (
          <Table columns={["Shape", "#Records", "Imports", ""]}>
            {spec.shapes.map((shape) => (
              <ShapeRow key={shape.name} shape={shape} {...editing} />
            ))}
          </Table>
        ) : (
          <Empty>
            {version === undefined ? "The first run finds the records that need one." : "No import is held."}
          </Empty>
        )}
      </Card>
      {spec.takes_uploads && <Uploads name={name} uploads={spec.uploads} mayEdit={status.may_edit} />}
      {spec.sources.map((source, place) => (
        <SourceCard source={source} place={place} {...editing} />
      ))}
      {spec.skipped > 0 && <Skipped {...{ name, version, query }} total={spec.skipped} />}
    </>
  );
}

function ShapeRow({ shape, name, spec, mayEdit, edit }: Editing & { shape: HeldShape }) {
  const disabled = spec.sources[0]?.mappings.filter(
    (mapping) => !mapping.enabled && shape.mappings.includes(mapping.name),
  );
  return (
    <tr>
      <td>
        <span class="iri">{listing(shape.fields, 30) || "no keys"}</span>
        <pre class="remark">
          <Message text={shape.remarks.join("\n")} />
        </pre>
      </td>
      <td class="number">{number(shape.count)}</td>
      <td>{listing(shape.imports)}</td>
      <td>
        {mayEdit && (
          <span class="row end">
            {!shape.mappings.length && (
              <a class="button primary" href={specAddress(name, "mapping", { shape: shape.name })}>
                Map it
              </a>
            )}
            {disabled
              ?.filter((mapping) => spec.own_mappings.includes(mapping.name))
              .map((mapping) => (
                <Button look="primary" disabled={edit.isBusy} onClick={() => edit.run(mapping.name, "enable")}>
                  Enable {mapping.name}
                </Button>
              ))}
          </span>
        )}
      </td>
    </tr>
  );
}

function SourceCard({ source, place, ...editing }: Editing & { source: Source; place: number }) {
  const { name, spec, mayEdit } = editing;
  const options = Object.entries(source.options ?? {}).map(([key, value]) => `${key}: ${value}`);
  const facts = [count(source.imports, "import"), ...(source.waiting ? [`${source.waiting} held`] : []), ...options];
  const aside = (
    <>
      <small>{facts.join(" · ")}</small>
      {mayEdit && source.options && (
        <a class="button" href={specAddress(name, "mapping", { source: place + 1 })}>
          How it is read
        </a>
      )}
    </>
  );
  // A spec's own mappings are for all its sources.
  const isRepeat = place > 0 && JSON.stringify(source.mappings) === JSON.stringify(spec.sources[0]?.mappings);
  return (
    <Card title={source.place} aside={aside}>
      {isRepeat ? null : source.mappings.length ? (
        <Table columns={["Mapping", "Covers", "Makes", "#Transformations", ""]}>
          {source.mappings.map((mapping) => (
            <MappingRow key={mapping.name} mapping={mapping} {...editing} />
          ))}
        </Table>
      ) : (
        <Empty>No mappings yet. RDF files need none.</Empty>
      )}
    </Card>
  );
}

function MappingRow({ mapping, name, spec, mayEdit, edit }: Editing & { mapping: MappingSummary }) {
  return (
    <tr>
      <td>
        {mapping.name} {!mapping.enabled && <Badge>disabled</Badge>}
      </td>
      <td>
        <span class="iri">{mapping.keys ? listing(mapping.keys, 12) : "every record"}</span>{" "}
        {mapping.files.length > 0 && <small>in {mapping.files.join(", ")}</small>}
      </td>
      <td class="iri">{mapping.classes.join(", ")}</td>
      <td class="number">{mapping.transformations}</td>
      <td>
        {mayEdit && spec.own_mappings.includes(mapping.name) && (
          <span class="row end">
            <a class="button" href={specAddress(name, "mapping", { mapping: mapping.name })}>
              Edit
            </a>
            <Button
              disabled={edit.isBusy}
              onClick={() => edit.run(mapping.name, mapping.enabled ? "disable" : "enable")}
            >
              {mapping.enabled ? "Disable" : "Enable"}
            </Button>
            <ConfirmButton
              question={`The mapping ${mapping.name} is deleted from ${spec.file}. ${HELD_WITHOUT}`}
              answer="Delete the mapping"
              disabled={edit.isBusy}
              onClick={() => edit.run(mapping.name, "delete")}
            >
              Delete
            </ConfirmButton>
          </span>
        )}
      </td>
    </tr>
  );
}

interface SkippedValue {
  import: string;
  place: string;
  field: string;
  value: string | null;
  reason: string;
  action: string;
}

function Skipped({ name, version, query, total }: { name: string; version?: number; query: Query; total: number }) {
  const { load, pager } = usePages<ListPage<SkippedValue>>(`mappings/${name}/rejects`, query, { version });
  return (
    <Card title={`Skipped values (${number(total)})`}>
      <Loaded load={load}>
        {({ rows }) => (
          <Table columns={["Where", "Field", "Value", "Why", "Left out"]}>
            {rows.map((row) => (
              <tr>
                <td>
                  {row.import}, {row.place}
                </td>
                <td>{row.field}</td>
                <td class="literal">{row.value}</td>
                <td>
                  It <Message text={row.reason} />.
                </td>
                <td>{row.action === "skip-record" ? "the record" : "the value"}</td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
      {pager}
    </Card>
  );
}
