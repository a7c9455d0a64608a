// What the pages use from other projects. `make vendor` bundles it.
export { Fragment, h, render } from "preact";
export { useEffect, useRef, useState } from "preact/hooks";
export { default as htm } from "htm";
export { Graph, layout } from "@dagrejs/dagre";
export { EditorView, keymap, lineNumbers } from "@codemirror/view";
export { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
export { StreamLanguage, bracketMatching, syntaxHighlighting } from "@codemirror/language";
export { autocompletion, completeFromList } from "@codemirror/autocomplete";
export { classHighlighter } from "@lezer/highlight";
export { sparql } from "@codemirror/legacy-modes/mode/sparql";
