// A query's answer, and the files that it can be saved as.
import { download, request } from "../kit/api";
import { Button } from "../kit/controls";
import { Card, Paged, Table } from "../kit/layout";
import { useAction } from "../kit/loading";
import { Empty, Failure } from "../kit/messages";
import { type Prefixes, TermView } from "../kit/terms";
import { count, number } from "../kit/text";
import { firstRows, LINE_FORMATS, MOST_ROWS, type Rows } from "./results";

export interface Answer extends Rows {
  /** Where it comes from, in words. */
  origin: string;
  isPartial?: boolean;
  files: { title: string; extension: string; content(): Promise<BlobPart> }[];
}

const FORMATS = {
  rows: [
    { title: "CSV", extension: "csv", accept: "text/csv" },
    { title: "JSON", extension: "json", accept: "application/sparql-results+json" },
  ],
  graph: [
    { title: "Turtle", extension: "ttl", accept: "text/turtle" },
    { title: "N-Triples", extension: "nt", accept: "application/n-triples" },
  ],
};

export async function askDatasets(dataset: string, query: string, prefixes: Prefixes): Promise<Answer> {
  const body = new URLSearchParams({ query, ...(dataset && { dataset }) });
  const ask = (accept: string) => request("sparql", { method: "POST", body, accept });
  const versionsOf = (response: Response) => response.headers.get("Quadflow-Versions") ?? "";
  const response = await ask(LINE_FORMATS);
  const rows = await firstRows(response, prefixes);
  async function content(accept: string) {
    const again = await ask(accept);
    if (versionsOf(again) !== versionsOf(response))
      throw new Error("The data has changed since this answer. Ask again.");
    return again.blob();
  }
  const files = FORMATS[rows.isGraph ? "graph" : "rows"].map((format) => ({
    ...format,
    content: () => content(format.accept),
  }));
  const versions = versionsOf(response).split(", ").filter(Boolean);
  const origin =
    versions.length > 3 ? count(versions.length, "dataset") : versions.join(", ").replaceAll("=", " version ");
  return { ...rows, origin: origin || "no dataset", files };
}

export function AnswerCard({ answer }: { answer: Answer }) {
  const { truth, columns, rows, isCut, origin, isPartial, files } = answer;
  const title = isPartial ? "Partial answer" : "Answer";
  const saving = useAction(async ({ content, extension }: Answer["files"][number]) =>
    download(await content(), `${title.toLowerCase().replace(" ", "-")}.${extension}`),
  );
  if (truth) {
    return (
      <Card title={title} aside={<small>From {origin}</small>}>
        <strong>{truth}</strong>
      </Card>
    );
  }
  const aside = (
    <>
      <small>
        {isCut ? `The first ${number(MOST_ROWS)} rows` : count(rows.length, "row")} from {origin}.
        {isCut && " A download has all."}
      </small>
      {files.map((file) => (
        <Button disabled={saving.isBusy} onClick={() => saving.run(file)}>
          {file.title}
        </Button>
      ))}
    </>
  );
  return (
    <Card title={title} aside={aside}>
      <Failure error={saving.error} />
      {rows.length ? (
        <Paged items={rows}>
          {(page) => (
            <Table columns={columns}>
              {page.map((row) => (
                <tr>
                  {row.map((term) => (
                    <td>
                      <TermView term={term} />
                    </td>
                  ))}
                </tr>
              ))}
            </Table>
          )}
        </Paged>
      ) : (
        <Empty>Nothing matches.</Empty>
      )}
    </Card>
  );
}
