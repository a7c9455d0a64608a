// The SPARQL editor. It marks what the server's own parser refuses, and completes what the data has.
import { autocompletion, type Completion, type CompletionContext } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { sparql } from "@codemirror/legacy-modes/mode/sparql";
import { type Diagnostic, linter } from "@codemirror/lint";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { useLayoutEffect, useRef } from "preact/hooks";
import { api } from "../kit/api";
import { iriTerm, type Prefixes, type Term } from "../kit/terms";

export interface Vocabulary {
  classes: Term[];
  properties: Term[];
}

interface Props {
  text: string;
  prefixes: Prefixes;
  vocabulary(): Promise<Vocabulary>;
  onChange(text: string): void;
  onAsk(): void;
}

const KEYWORDS = `SELECT DISTINCT CONSTRUCT DESCRIBE ASK WHERE FILTER OPTIONAL UNION MINUS GRAPH VALUES BIND GROUP ORDER
  HAVING LIMIT OFFSET COUNT PREFIX`.split(/\s+/);

export function QueryEditor(props: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    function ask() {
      latest.current.onAsk();
      return true;
    }
    const editor = new EditorView({
      parent: holder.current ?? undefined,
      doc: latest.current.text,
      extensions: [
        keymap.of([{ key: "Mod-Enter", run: ask }, ...defaultKeymap, ...historyKeymap]),
        lineNumbers(),
        history(),
        bracketMatching(),
        StreamLanguage.define(sparql),
        syntaxHighlighting(classHighlighter),
        autocompletion({ override: [(context) => completions(context, latest.current)] }),
        linter((edited) => errorsIn(edited, latest.current.prefixes), { delay: 500 }),
        EditorView.contentAttributes.of({ "aria-label": "SPARQL" }),
        EditorView.updateListener.of(({ docChanged, state }) => {
          if (docChanged && String(state.doc) !== latest.current.text) latest.current.onChange(String(state.doc));
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, []);

  useLayoutEffect(() => {
    const shown = view.current?.state.doc;
    if (shown && String(shown) !== props.text)
      view.current?.dispatch({ changes: { from: 0, to: shown.length, insert: props.text } });
  }, [props.text]);

  return <div ref={holder} />;
}

async function errorsIn({ state: { doc } }: EditorView, prefixes: Prefixes): Promise<Diagnostic[]> {
  type QueryError = { message: string; line: number; column: number };
  const json = { text: String(doc), prefixes };
  // If the server cannot check it now, asking says why.
  const errors = await api<QueryError[]>("query-errors", { method: "POST", json }).catch(() => []);
  return errors.map(({ message, line, column }) => {
    const { from: start, text } = doc.line(Math.min(line, doc.lines));
    // The server counts characters, and the editor halves of those beyond 16 bits.
    const before = [...text].slice(0, column - 1).join("");
    const word = text.slice(before.length).match(/^([?$]?[\w:]+|\S)/u)?.[0] ?? "";
    return { from: start + before.length, to: start + before.length + word.length, severity: "error", message };
  });
}

/** While typing, it offers only the names behind a prefix, so that Enter still ends a line elsewhere. */
async function completions(context: CompletionContext, { prefixes, vocabulary }: Props) {
  const typed = context.matchBefore(/[?$<"]?[\p{L}\p{N}_:-]*/u);
  if (!typed || /^[?$<"]/.test(typed.text) || !(context.explicit || typed.text.includes(":"))) return null;
  const { classes, properties } = await vocabulary();
  function offer(detail: string) {
    return ({ node = "" }: Term): Completion => {
      const { text } = iriTerm(node.slice(1, -1), prefixes);
      // Most IRIs with a slash or a dot in their last part are not valid as prefixed names.
      return { label: text, detail, apply: /^[\w-]*:[\p{L}\p{N}_-]*$/u.test(text) ? text : node };
    };
  }
  const options = [
    ...classes.map(offer("class")),
    ...properties.map(offer("property")),
    ...Object.entries(prefixes).map(([prefix, iri]) => ({ label: `${prefix}:`, detail: iri, boost: -1 })),
    ...KEYWORDS.map((label) => ({ label })),
  ];
  return { from: typed.from, options, validFor: /^[\p{L}\p{N}_:-]*$/u };
}
