// The model's text, with an error at its place.

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { rust } from "@codemirror/legacy-modes/mode/rust";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const colours = HighlightStyle.define([
  { tag: tags.comment, color: "var(--faint)", fontStyle: "italic" },
  { tag: [tags.string, tags.number], color: "var(--good)" },
]);

export class Editor {
  private readonly view: EditorView;

  constructor(parent: HTMLElement, onTyped: (text: string) => void) {
    const typed = EditorView.updateListener.of(({ state, transactions }) => {
      if (transactions.some((edit) => edit.docChanged && !edit.isUserEvent("shown"))) onTyped(state.doc.toString());
    });
    const label = EditorView.contentAttributes.of({ "aria-label": "The model's text" });
    const keys = keymap.of([...defaultKeymap, ...historyKeymap]);
    const looks = [
      lineNumbers(),
      lintGutter(),
      EditorView.lineWrapping,
      StreamLanguage.define(rust),
      syntaxHighlighting(colours),
    ];
    this.view = new EditorView({ parent, extensions: [history(), keys, typed, label, looks] });
  }

  show(text: string): void {
    const { doc } = this.view.state;
    if (doc.toString() !== text)
      this.view.dispatch({ changes: { from: 0, to: doc.length, insert: text }, userEvent: "shown" });
  }

  /** Marks the place that a message starts with, or clears the mark. */
  mark(message = ""): void {
    const { doc } = this.view.state;
    const [, number, column] = /^model\.ron:(\d+):(\d+)/.exec(message) ?? [];
    const line = number ? doc.line(Math.min(Number(number), doc.lines)) : undefined;
    const from = line ? Math.min(line.from + Number(column) - 1, line.to) : 0;
    const to = line ? (this.view.state.wordAt(from)?.to ?? Math.min(from + 1, line.to)) : 0;
    this.view.dispatch(setDiagnostics(this.view.state, line ? [{ from, to, severity: "error", message }] : []));
  }
}
