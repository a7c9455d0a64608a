// Making a map spec from files.
import { useRef, useState } from "preact/hooks";
import { go, specAddress } from "../kit/address";
import { change } from "../kit/api";
import { FileButton, TextInput } from "../kit/controls";
import { Card } from "../kit/layout";
import { useAction } from "../kit/loading";
import { Failure } from "../kit/messages";
import { listing } from "../kit/text";
import { uploadAll } from "../mapping/uploads";
import type { Project } from "../project";

function nameFor(file: File): string {
  const stem = file.name.replace(/\..*/, "").normalize("NFKD").replace(/\p{M}/gu, "");
  return stem
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "_")
    .replace(/^_|_$/g, "");
}

export function NewSpec({ project }: { project: Project }) {
  const [files, setFiles] = useState<File[]>([]);
  const [name, setName] = useState("");
  const [prefix, setPrefix] = useState("ex");
  const [typedNamespace, setNamespace] = useState<string>();
  const namespace = typedNamespace ?? project.prefixes[prefix] ?? "http://example.org/";
  // If only the upload fails, a second try must not make the spec again.
  const made = useRef("");
  const creation = useAction(async () => {
    if (made.current !== name)
      await change(`mappings/${encodeURIComponent(name)}`, { method: "PUT", json: { prefix, namespace } });
    made.current = name;
    await uploadAll(name, files);
    go(specAddress(name, "mapping"));
  });
  function choose(chosen: File[]) {
    setFiles(chosen);
    if (!name && chosen[0]) setName(nameFor(chosen[0]));
  }
  return (
    <form
      class="narrow"
      onSubmit={(event) => {
        event.preventDefault();
        creation.run();
      }}
    >
      <Card title="New spec from a file">
        <p>A table, a workbook, JSON, XML or RDF. Next you check the mapping that is drafted for its records.</p>
        <p class="row">
          <FileButton label="Choose files" onChoose={choose} />
          {listing(files.map((file) => file.name))}
        </p>
        <div class="fields">
          <TextInput label="Name of the spec" value={name} onChange={setName} isCaptioned />
          <TextInput label="Prefix" value={prefix} onChange={setPrefix} isCaptioned />
          <TextInput label="Namespace of its IRIs" value={namespace} onChange={setNamespace} isCaptioned />
        </div>
        <p>
          <button type="submit" class="primary" disabled={!name || !files.length || creation.isBusy}>
            {creation.isBusy ? "Uploading…" : "Make the spec"}
          </button>
        </p>
        <Failure error={creation.error}>
          {made.current === name && (
            <>
              {"\n"}The spec was made. Choose other files, or <a href={specAddress(name, "mapping")}>go on with it</a>.
            </>
          )}
        </Failure>
      </Card>
    </form>
  );
}
