import { specAddress } from "../kit/address";
import { change } from "../kit/api";
import { ConfirmButton, FileButton } from "../kit/controls";
import { Ago, Card, Table } from "../kit/layout";
import { useAction } from "../kit/loading";
import { Empty, Failure } from "../kit/messages";
import { count, number } from "../kit/text";
import type { Upload } from "./map-spec";

const pathOf = (name: string, file: string) => `mappings/${name}/uploads/${encodeURIComponent(file)}`;

/** A file that is refused does not keep the others from being uploaded. */
export async function uploadAll(name: string, files: File[]) {
  const refusals: string[] = [];
  for (const file of files) {
    await change(pathOf(name, file.name), { method: "PUT", body: file }).catch((error: Error) =>
      refusals.push(`${file.name} was not uploaded: ${error.message}`),
    );
  }
  const others = files.length - refusals.length;
  if (refusals.length)
    throw new Error([...refusals, ...(others ? [`${count(others, "other file")} arrived.`] : [])].join("\n"));
}

export function Uploads({ name, uploads, mayEdit }: { name: string; uploads: Upload[]; mayEdit: boolean }) {
  const send = useAction((files: File[]) => uploadAll(name, files));
  const remove = useAction((file: string) => change(pathOf(name, file), { method: "DELETE" }));
  const chooser = (
    <FileButton label={send.isBusy ? "Uploading…" : "Upload files"} disabled={send.isBusy} onChoose={send.run} />
  );
  return (
    <Card title="Uploads" aside={mayEdit && chooser}>
      <Failure error={send.error} />
      <Failure error={remove.error} />
      {uploads.length ? (
        <Table columns={["File", "#Bytes", "Uploaded", ""]}>
          {uploads.map((upload) => (
            <tr key={upload.name}>
              <td>{upload.name}</td>
              <td class="number">{number(upload.size)}</td>
              <td>
                <Ago time={upload.time} />
              </td>
              <td>
                {mayEdit && (
                  <span class="row end">
                    <a class="button" href={specAddress(name, "mapping", { upload: upload.name })}>
                      How it is read
                    </a>
                    <ConfirmButton
                      question={`${upload.name} is deleted from storage, and the next run takes its quads away.`}
                      answer="Remove the file"
                      disabled={remove.isBusy}
                      onClick={() => remove.run(upload.name)}
                    >
                      Remove with its quads
                    </ConfirmButton>
                  </span>
                )}
              </td>
            </tr>
          ))}
        </Table>
      ) : (
        <Empty>An uploaded file is an import like any other, and starts a run. The same name again replaces it.</Empty>
      )}
    </Card>
  );
}
