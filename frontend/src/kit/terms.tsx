// RDF terms and statements.
import { resourceAddress } from "./address";
import { Table } from "./layout";

export type Prefixes = Record<string, string>;

export interface Term {
  text: string;
  /** A node's N-Triples spelling. A literal has none. */
  node?: string;
  name?: string | null;
  /** A literal's language or datatype. */
  note?: string;
}

export interface Quad {
  s: Term;
  p: Term;
  o: Term;
  g?: Term | null;
}

/** A node links to its page here, never to its own IRI. */
export function TermView({ term, isLinked = true }: { term?: Term | null; isLinked?: boolean }) {
  if (!term) return null;
  if (!term.node) {
    return (
      <>
        <span class="literal">{term.text}</span> {term.note && <small>{term.note}</small>}
      </>
    );
  }
  const iri = (
    <span class="iri" title={term.node}>
      {term.text}
    </span>
  );
  if (!isLinked) return iri;
  return (
    <>
      <a href={resourceAddress(term.node)}>{term.name ?? iri}</a> {term.name && <small>{iri}</small>}
    </>
  );
}

export function InGraph({ graph }: { graph?: Term | null }) {
  if (!graph) return null;
  return (
    <small>
      {" in "}
      <TermView term={graph} isLinked={false} />
    </small>
  );
}

export function Statements({ quads, isLinked = true }: { quads: Quad[]; isLinked?: boolean }) {
  return (
    <Table columns={["Subject", "Property", "Value"]}>
      {quads.map((quad) => (
        <tr>
          <td>
            <TermView term={quad.s} isLinked={isLinked} />
          </td>
          <td>
            <TermView term={quad.p} isLinked={false} />
          </td>
          <td>
            <TermView term={quad.o} isLinked={isLinked} />
            <InGraph graph={quad.g} />
          </td>
        </tr>
      ))}
    </Table>
  );
}

export function iriTerm(iri: string, prefixes: Prefixes): Term {
  const fitting = Object.entries(prefixes).filter(([, namespace]) => iri.startsWith(namespace));
  const longest = fitting.sort((a, b) => b[1].length - a[1].length)[0];
  return { node: `<${iri}>`, text: longest ? `${longest[0]}:${iri.slice(longest[1].length)}` : iri };
}
