// What all pages are made of. Data reaches the document only through Preact, as text.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Tone } from "./messages";
import { number } from "./text";

export const PAGE = 50;

interface CardProps {
  title: string;
  aside?: ComponentChildren;
  children?: ComponentChildren;
}

export function Card({ title, aside, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="row">{aside}</span>
      </header>
      {children}
    </section>
  );
}

/** A heading that starts with # is that of a column of numbers. */
export function Table({ columns, children }: { columns: string[]; children: ComponentChildren }) {
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {columns.map((title) => (
              <th class={/^#./.test(title) ? "number" : ""}>{title.replace(/^#(?=.)/, "")}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Badge({ tone = "", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Tabs({ label, tabs }: { label: string; tabs: { title: string; href: string; isOpen: boolean }[] }) {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(({ title, href, isOpen }) => (
        <a href={href} aria-current={isOpen ? "page" : undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}

interface PagerProps {
  offset: number;
  total?: number | null;
  hasMore?: boolean;
  onChange(offset: number): void;
}

export function Pager({ offset, total, hasMore = offset + PAGE < (total ?? 0), onChange }: PagerProps) {
  if (!offset && !hasMore) return null;
  const last = Math.min(offset + PAGE, total ?? 0);
  return (
    <nav class="pager" aria-label="Pages">
      <button type="button" disabled={!offset} onClick={() => onChange(Math.max(offset - PAGE, 0))}>
        Previous
      </button>
      <span>{total ? `${number(offset + 1)}–${number(last)} of ${number(total)}` : `From ${number(offset + 1)}`}</span>
      <button type="button" disabled={!hasMore} onClick={() => onChange(offset + PAGE)}>
        Next
      </button>
    </nav>
  );
}

export const offsetIn = (parameter: string | undefined) => Math.max(Number.parseInt(parameter ?? "", 10) || 0, 0);

/** Pages through a list that is all there. */
export function Paged<T>({ items, children }: { items: T[]; children: (page: T[]) => ComponentChildren }) {
  const [wanted, setOffset] = useState(0);
  const offset = wanted < items.length ? wanted : 0;
  return (
    <>
      {children(items.slice(offset, offset + PAGE))}
      <Pager offset={offset} total={items.length} onChange={setOffset} />
    </>
  );
}

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function Ago({ time }: { time: string }) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = UNITS.find(([, length]) => seconds >= length);
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {unit ? new Intl.RelativeTimeFormat("en").format(-Math.trunc(seconds / unit[1]), unit[0]) : "just now"}
    </time>
  );
}
