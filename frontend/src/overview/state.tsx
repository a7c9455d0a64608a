// How a spec is doing: what `quadflow status` says, and what only Airflow knows.
import { airflowAddress } from "../kit/address";
import { change } from "../kit/api";
import { ConfirmButton } from "../kit/controls";
import { Badge } from "../kit/layout";
import { useAction } from "../kit/loading";
import { Failure, Message, type Tone } from "../kit/messages";
import type { Status, StatusNotice } from "../project";

const TONES: Record<string, Tone> = {
  ok: "good",
  "broken spec": "bad",
  unreadable: "bad",
  failed: "bad",
  "not built": "",
  "not run": "",
  "not loaded": "busy",
};

export const toneOf = (state: string) => TONES[state] ?? "warn";

export function startRun(name: string, allowShrink = false) {
  return change(`specs/${name}/runs`, { method: "POST", query: { allow_shrink: allowShrink } });
}

export const isUnderWay = ({ dag }: Status) => dag?.run?.state === "queued" || dag?.run?.state === "running";

/** The one word or phrase that says most. */
export function stateOf(status: Status): { text: string; tone: Tone } {
  const { dag, state, gravest } = status;
  if (dag?.run && isUnderWay(status) && !dag.is_paused) return { text: dag.run.state, tone: "busy" };
  if (gravest === "ok" && dag?.is_paused) return { text: "paused", tone: "warn" };
  if (gravest === "ok" && !dag) return { text: "not loaded", tone: "warn" };
  return { text: state, tone: toneOf(gravest) };
}

export function StateBadge({ status }: { status: Status }) {
  const { text, tone } = stateOf(status);
  return <Badge tone={tone}>{text}</Badge>;
}

export function noticesOf({ notices, dag }: Status): StatusNotice[] {
  const of = (state: string, text: string) => [...notices, { state, text, log: null, may_be_confirmed: false }];
  if (!dag) return of("not loaded", "Airflow has not loaded its DAG yet, so it cannot run.");
  return dag.is_paused ? of("paused", "Its DAG is paused, so no run starts.") : notices;
}

export function NoticeLine({ notice, status }: { notice: StatusNotice; status: Status }) {
  const confirm = useAction(() => startRun(status.name, true));
  return (
    <>
      <Message text={notice.text} /> {notice.log && <a href={airflowAddress(notice.log)}>Open the log</a>}
      {notice.state === "paused" && <a href={airflowAddress(`dags/${status.dag_id}`)}>Open the DAG</a>}
      {notice.may_be_confirmed && status.may_edit && (
        <ConfirmButton
          question={`${status.name} will lose this data, and so will what is made from it.`}
          answer="Accept the loss"
          disabled={confirm.isBusy || isUnderWay(status)}
          onClick={confirm.run}
        >
          The loss is right
        </ConfirmButton>
      )}
      <Failure error={confirm.error} />
    </>
  );
}
