// How a source or one upload is read, beside the records that this gives.
import { go, specAddress } from "../kit/address";
import { api } from "../kit/api";
import { asChoices, Button, type Choices, Select, TextInput } from "../kit/controls";
import { useDraft } from "../kit/drafts";
import { Card } from "../kit/layout";
import { useAction, useLoad } from "../kit/loading";
import { Empty, Loaded } from "../kit/messages";
import { count } from "../kit/text";
import type { MapSpec, Options } from "./map-spec";
import { type Sample, Samples } from "./samples";
import { loadMapSpec, Refusal, type Report, SavedNotice, save } from "./saving";

interface Control {
  key: string;
  label: string;
  /** What holds if nothing is set. */
  otherwise: string;
  choices?: Choices;
}

const ENCODINGS = [
  "utf-8",
  "windows-1252",
  "windows-1250",
  "windows-1251",
  "iso-8859-15",
  "utf-16",
  "shift_jis",
  "gb18030",
];
const FORMATS = ["csv", "xlsx", "json", "jsonl", "xml", "parquet", "ttl", "nt", "nq", "trig", "rdf", "jsonld"];

// biome-ignore format: a table
const READ_OPTIONS: Control[] = [
  { key: "encoding", label: "Encoding", otherwise: "utf-8", choices: asChoices(ENCODINGS) },
  { key: "decimal", label: "Decimal mark", otherwise: "as the file shows", choices: [[".", "point: 1,234.5"], [",", "comma: 1.234,5"]] },
  { key: "dates", label: "Dates", otherwise: "as the file shows", choices: [["day-first", "day first"], ["month-first", "month first"], ["serial", "a spreadsheet's day numbers"]] },
  { key: "null_values", label: "Texts for no value, with commas between", otherwise: "only empty cells" },
  { key: "separator", label: "Separator", otherwise: "whichever fits", choices: [[",", "comma"], [";", "semicolon"], ["tab", "tab"], ["|", "bar"]] },
  { key: "header_row", label: "Row of the header", otherwise: "it is found" },
  { key: "header_rows", label: "Rows in the header", otherwise: "1" },
  { key: "skip_rows", label: "Rows to skip below the header", otherwise: "0" },
  { key: "footer_rows", label: "Rows to skip at the end", otherwise: "0" },
  { key: "short_rows", label: "Rows with too few cells", otherwise: "stop the run", choices: [["pad", "end in empty cells"]] },
  { key: "sheet", label: "Sheet", otherwise: "the only one that fits" },
  { key: "records", label: "Path to the records, in JSON or XML", otherwise: "they are found" },
  { key: "format", label: "Format", otherwise: "as its name says", choices: asChoices(FORMATS) },
];

// biome-ignore format: a table
const POLICIES: Control[] = [
  { key: "on_error", label: "A bad value", otherwise: "stops the run", choices: [["skip-value", "is skipped"], ["skip-record", "is skipped with its record"]] },
  { key: "on_conflict", label: "Files that disagree on a value", otherwise: "stop the run", choices: [["add", "all count"], ["replace", "the last wins"], ["keep", "the first wins"]] },
];

interface FirstRecords {
  file: string;
  count: number;
  is_whole: boolean;
  fields: string[];
  samples: Sample[];
}

interface Work {
  stamp: string;
  /** Only what the person has changed, as it was typed. */
  texts: Record<string, string>;
  isForAll: boolean;
}

interface Props {
  name: string;
  spec: MapSpec;
  source: number;
  upload?: string;
  onSaved(report: Report): void;
}

const textOf = (value: Options[string] | undefined) => [value ?? []].flat().join(", ");

function optionOf(key: string, text: string): Options[string] {
  if (!text.trim()) return null;
  return key === "null_values" ? text.split(",").map((item) => item.trim()) : text;
}

export function Reading({ name, spec, source, upload, onSaved }: Props) {
  const [draft, setDraft] = useDraft<Work>(["reading", name, upload ?? source]);
  const work = draft ?? { stamp: spec.stamp, texts: {}, isForAll: false };
  const stated = spec.sources[source];
  const options = Object.fromEntries(Object.entries(work.texts).map(([key, text]) => [key, optionOf(key, text)]));
  const change = { source, upload: work.isForAll ? undefined : upload, options };
  const records = useLoad(
    () =>
      api<FirstRecords | null>(`mappings/${name}/records`, {
        method: "POST",
        json: change,
        query: { shown_upload: upload },
      }),
    [change],
    { delay: 250 },
  );
  function leave() {
    setDraft(undefined);
    go(specAddress(name, "mapping"));
  }
  const saving = useAction(async (insists: boolean) => {
    const stamp = insists ? (await loadMapSpec(name)).stamp : work.stamp;
    const saved = await save(`${name}/options`, "PUT", { stamp, ...change });
    if (!saved.is_saved) return saved;
    onSaved(saved);
    leave();
  });
  function input({ key, label, otherwise, choices }: Control, saved: Options, inherited: Options) {
    const value = work.texts[key] ?? textOf(saved[key]);
    const onChange = (text: string) => setDraft({ ...work, texts: { ...work.texts, [key]: text } });
    const unset = inherited[key] ? `${textOf(inherited[key])}, as for all sources` : otherwise;
    if (!choices) return <TextInput isCaptioned placeholder={unset} {...{ label, value, onChange }} />;
    return <Select isCaptioned choices={[["", unset], ...choices]} {...{ label, value, onChange }} />;
  }
  if (!stated?.options) return <Empty>The spec has no such source.</Empty>;
  const saved = stated.options;
  return (
    <>
      <div class="heading">
        <h2 class="grow">How {upload ?? stated.place} is read</h2>
        <Button onClick={leave}>Cancel</Button>
        <Button look="primary" disabled={!draft || saving.isBusy} onClick={() => saving.run(false)}>
          Save
        </Button>
      </div>
      <Refusal error={saving.error} onInsist={() => saving.run(true)} onDiscard={leave} />
      <SavedNotice report={saving.result} file={spec.file} />
      <div class="columns">
        <div>
          <Card title="Reading">
            <div class="fields">{READ_OPTIONS.map((control) => input(control, saved, spec.defaults))}</div>
            {upload && stated.place !== `(uploads)/${upload}` && (
              <label class="row tick">
                <input
                  type="checkbox"
                  checked={work.isForAll}
                  onChange={() => setDraft({ ...work, isForAll: !work.isForAll })}
                />
                For all files of {stated.place}, and not this one alone
              </label>
            )}
          </Card>
          <Card title="For the whole spec">
            <div class="fields">{POLICIES.map((control) => input(control, spec.defaults, {}))}</div>
          </Card>
        </div>
        <Card title="Records">
          <Loaded load={records}>
            {(found) =>
              found ? (
                <>
                  <p>
                    {found.file} has {found.is_whole || "over "}
                    {count(found.count, "record")}.
                  </p>
                  <Samples samples={found.samples} fields={found.fields} />
                </>
              ) : (
                <Empty>No file of records is at hand to try it on.</Empty>
              )
            }
          </Loaded>
        </Card>
      </div>
    </>
  );
}
