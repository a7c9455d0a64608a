// The mapping editor: a form that starts from a draft or a saved mapping, beside what a run would make of it.
import { useState } from "preact/hooks";
import { go, specAddress } from "../kit/address";
import { api } from "../kit/api";
import { Button, ConfirmButton, TextInput } from "../kit/controls";
import { useDraft } from "../kit/drafts";
import { Card } from "../kit/layout";
import { useAction, useLoad } from "../kit/loading";
import { Empty, Loaded, Notice } from "../kit/messages";
import {
  formOf,
  gapIn,
  type Keys,
  type MappingForm,
  mappingOf,
  nextId,
  type TransformationForm,
  transformationForm,
  without,
} from "./form";
import { Preview, type Trial, wouldStop } from "./preview";
import { type Sample, Samples } from "./samples";
import { loadMapSpec, Refusal, type Report, SavedNotice, save } from "./saving";
import { Transformation } from "./transformation";

interface Start {
  stamp: string;
  mapping: Keys;
  fields: string[];
  distinct: Record<string, string> | null;
  place: string;
  samples: Sample[];
  terms: { term: string; roles: string[]; labels: string[] }[];
}

interface Work {
  /** Kept with the form, which then stays open whatever becomes of the spec. */
  start: Start;
  form: MappingForm;
}

interface Props {
  name: string;
  file: string;
  /** Either the held shape to draft a mapping for, or the saved mapping to change. */
  shape?: string;
  mapping?: string;
  onSaved(report: Report): void;
}

export const HELD_WHILE_DISABLED =
  "Until it is enabled, files with its records are held, and keep the quads that they have.";

export function Editor(props: Props) {
  const { name, shape, mapping } = props;
  const [draft, setDraft] = useDraft<Work>(["mapping", name, shape, mapping]);
  async function open(): Promise<Work> {
    if (draft) return draft;
    const start = await api<Start>(`mappings/${name}/form`, { query: { shape, mapping } });
    return { start, form: formOf(start.mapping) };
  }
  const opened = useLoad(open, []);
  return (
    <>
      <Loaded load={opened}>{(work) => <Form {...props} work={draft ?? work} onChange={setDraft} />}</Loaded>
      {opened.error && <a href={specAddress(name, "mapping")}>Back to the mappings</a>}
    </>
  );
}

function Form({ work, onChange, ...props }: Props & { work: Work; onChange(work: Work | undefined): void }) {
  const { name, file, shape, mapping: replaces, onSaved } = props;
  const { start, form } = work;
  const [mapping, gap] = [mappingOf(form), gapIn(form)];
  const trial = useLoad(
    async () =>
      gap ? null : api<Trial>(`mappings/${name}/preview`, { method: "POST", json: { mapping, replaces, shape } }),
    [mapping],
    { delay: 250 },
  );
  function leave() {
    onChange(undefined);
    go(specAddress(name, "mapping"));
  }
  const [isEnabled, setEnabled] = useState(true);
  const saving = useAction(async (enabled: boolean, insists: boolean = false) => {
    setEnabled(enabled);
    let [stamp, replaced] = [start.stamp, replaces];
    if (insists) {
      const now = await loadMapSpec(name);
      [stamp, replaced] = [now.stamp, [replaces, form.name].find((known) => known && now.own_mappings.includes(known))];
    }
    const stated = enabled ? mapping : { name: form.name, enabled, ...mapping };
    const saved = await save(name, "POST", { stamp, mapping: stated, replaces: replaced });
    if (!saved.is_saved) return saved;
    onSaved({ ...saved, consequence: enabled ? undefined : HELD_WHILE_DISABLED });
    leave();
  });
  const checked = trial.isCurrent && !trial.error ? trial.data : undefined;
  const enable = { look: "primary", disabled: !checked || saving.isBusy, onClick: () => saving.run(true) } as const;
  const change = (changed: Partial<MappingForm>) => onChange({ start, form: { ...form, ...changed } });
  return (
    <>
      {["class", "property"].map((role) => (
        <datalist id={role}>
          {start.terms
            .filter(({ roles }) => roles.includes(role))
            .map(({ term, labels }) => (
              <option value={term}>{labels.join(", ")}</option>
            ))}
        </datalist>
      ))}
      <div class="heading">
        <h2>Mapping</h2>
        <TextInput label="Name of the mapping" value={form.name} onChange={(text) => change({ name: text })} />
        <span class="grow" />
        <Button onClick={leave}>Cancel</Button>
        <Button disabled={Boolean(gap) || saving.isBusy} onClick={() => saving.run(false)}>
          Save disabled
        </Button>
        {checked && wouldStop(checked) ? (
          <ConfirmButton
            {...enable}
            question="The run will stop at the errors in the preview, and load nothing."
            answer="Enable anyway"
          >
            Save and enable
          </ConfirmButton>
        ) : (
          <Button {...enable}>Save and enable</Button>
        )}
      </div>
      <Refusal error={saving.error} onInsist={() => saving.run(isEnabled, true)} onDiscard={leave} />
      <SavedNotice report={saving.result} file={file} />
      <div class="columns editor">
        <Transformations
          start={start}
          all={form.transformations}
          onChange={(transformations) => change({ transformations })}
        />
        <div class="beside">
          <Card title="Records" aside={<small>{start.place}</small>}>
            <Samples samples={start.samples} fields={start.fields} />
          </Card>
          <Card title="Preview">
            {gap ? (
              <Notice tone="warn">{gap}</Notice>
            ) : (
              <Loaded load={trial}>{(found) => found && <Preview trial={found} />}</Loaded>
            )}
          </Card>
        </div>
      </div>
    </>
  );
}

interface ListProps {
  start: Start;
  all: TransformationForm[];
  onChange(all: TransformationForm[]): void;
}

function Transformations({ start: { fields, distinct }, all, onChange }: ListProps) {
  const [first, second] = all.filter((form) => form.iri);
  function add(stated: Keys, ends: Partial<TransformationForm> = {}) {
    onChange([...all, { ...transformationForm(stated, nextId(all)), ...ends }]);
  }
  const namespace = first?.iri.match(/^[\w-]*:(?!\/\/)/)?.[0] ?? "urn:";
  return (
    <div>
      {all.map((form) => (
        <Transformation
          key={form.id}
          {...{ form, all, fields }}
          distinct={Object.keys(distinct ?? {})}
          onChange={(changed) => onChange(all.map((other) => (other === form ? { ...form, ...changed } : other)))}
          onRemove={() => onChange(without(form, all))}
        />
      ))}
      {!all.length && <Empty>Without a node or an edge, it ignores its records on purpose.</Empty>}
      <p class="row">
        <Button onClick={() => add({ node: `${namespace}thing/{$file}/{$row}`, class: `${namespace}Thing` })}>
          Add a node
        </Button>
        <Button onClick={() => add({ edge: `${namespace}has` }, { from: first?.id ?? "", to: second?.id ?? "" })}>
          Add an edge
        </Button>
      </p>
    </div>
  );
}
