// Saving a change to a spec. Each change names the spec as it was when the work began, by its stamp, and the server
// refuses it if the spec has changed since.
import { api, change, download, isConflict, type RequestOptions } from "../kit/api";
import { Button } from "../kit/controls";
import { Failure, Notice } from "../kit/messages";
import type { MapSpec } from "./map-spec";

export type Saved =
  | { is_saved: true; run_id: string | null; hindrance: string | null }
  | { is_saved: false; text: string; is_masked: boolean };

/** What the overview of the tab says after a change, with what the change means beyond that. */
export type Report = Saved & { consequence?: string };

export const loadMapSpec = (name: string) => api<MapSpec>(`mappings/${name}`);

export function save(
  path: string,
  method: RequestOptions["method"],
  json: { stamp: string } & Record<string, unknown>,
) {
  return change<Saved>(`mappings/${path}`, { method, json });
}

export function SavedNotice({ report, file }: { report?: Report; file: string }) {
  if (!report) return null;
  if (report.is_saved) {
    return (
      <Notice tone={report.run_id ? "good" : "warn"}>
        Saved to {file}. {report.run_id ? "A run was started." : report.hindrance} {report.consequence}
      </Notice>
    );
  }
  return (
    <Notice tone="warn">
      Nothing was saved, because the specs are read-only here. Put this file into their repository as {file}.
      {report.is_masked && " What may be secret stands as *** in it, so take only what you changed."}
      <Button onClick={() => download(report.text, file.split("/").pop() ?? file)}>Download the spec</Button>
    </Notice>
  );
}

interface RefusalProps {
  error?: Error;
  onInsist(): void;
  onDiscard(): void;
}

/** Why a form was not saved. Its work is still there. */
export function Refusal({ error, onInsist, onDiscard }: RefusalProps) {
  return (
    <Failure error={error}>
      {isConflict(error) && (
        <>
          {" Your work is still here."}
          <Button onClick={onInsist}>Save mine anyway</Button>
          <Button onClick={onDiscard}>Discard mine</Button>
        </>
      )}
    </Failure>
  );
}
