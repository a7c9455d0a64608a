// What the pages use from other projects. `make vendor` bundles it.
export { autocompletion } from "@codemirror/autocomplete";
export { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
export { bracketMatching, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
export { sparql } from "@codemirror/legacy-modes/mode/sparql";
export { linter } from "@codemirror/lint";
export { EditorView, keymap, lineNumbers } from "@codemirror/view";
export { Graph, layout } from "@dagrejs/dagre";
export { classHighlighter } from "@lezer/highlight";
export { render } from "preact";
export { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
export { Fragment, jsx, jsxs } from "preact/jsx-runtime";
