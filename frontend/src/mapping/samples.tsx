import { Empty } from "../kit/messages";

/** A row's cells by column, or else a record's text. */
export type Sample = Record<string, string> | string;

export function Samples({ samples, fields }: { samples: Sample[]; fields: string[] }) {
  const [first] = samples;
  if (first === undefined) return <Empty>There is no record to show.</Empty>;
  if (typeof first === "string") return <pre class="shorter">{samples.slice(0, 3).join("\n")}</pre>;
  // JavaScript puts keys that are numbers first, so the fields give the order.
  const placeOf = (column: string) =>
    fields.findIndex((field) => [column, `[${JSON.stringify(column)}]`].includes(field));
  const columns = Object.keys(first).sort((a, b) => placeOf(a) - placeOf(b));
  return (
    <div class="scroll shorter">
      <table class="cells">
        <thead>
          <tr>
            {columns.map((column) => (
              <th>{column}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {samples.map((row) => (
            <tr>
              {columns.map((column) => (
                <td>{typeof row === "string" ? row : row[column]}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
