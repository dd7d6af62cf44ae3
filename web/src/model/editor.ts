// The model's text, with a mistake at its place. It has no history of its own: Undo is the session's.

import { defaultKeymap } from "@codemirror/commands";
import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { rust } from "@codemirror/legacy-modes/mode/rust";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { Annotation, type Text } from "@codemirror/state";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { find } from "../base/dom";
import type { Session } from "./session";

/** Typing after a pause this long is a new step for Undo. */
const UNDO_STEP_MS = 1000;

const colours = HighlightStyle.define([
  { tag: tags.comment, color: "var(--faint)", fontStyle: "italic" },
  { tag: [tags.string, tags.number], color: "var(--good)" },
]);

/** On a change that the visitor did not type. */
const shown = Annotation.define<true>();

function diagnostics({ mistake, draft }: Session, text: Text): Diagnostic[] {
  if (!mistake?.location || mistake.file !== draft.file) return [];
  const { line: number, column, width } = mistake.location;
  const line = text.line(Math.min(number, text.lines));
  const from = Math.min(line.from + column - 1, line.to);
  return [{ from, to: Math.min(from + Math.max(width, 1), line.to), severity: "error", message: mistake.message }];
}

export function startEditor(session: Session): void {
  let lastTyped = 0;
  let isTyping = false;
  const typed = EditorView.updateListener.of(({ state, transactions }) => {
    if (!transactions.some((edit) => edit.docChanged && !edit.annotation(shown))) return;
    isTyping = true;
    session.write(state.doc.toString(), Date.now() - lastTyped > UNDO_STEP_MS);
    isTyping = false;
    lastTyped = Date.now();
  });
  const view = new EditorView({
    parent: find("#editor"),
    extensions: [
      keymap.of(defaultKeymap),
      typed,
      EditorView.contentAttributes.of({ "aria-label": "The model's text" }),
      lineNumbers(),
      lintGutter(),
      StreamLanguage.define(rust),
      syntaxHighlighting(colours),
    ],
  });
  session.on("changed", () => {
    if (isTyping) return;
    const { doc, selection } = view.state;
    const insert = view.state.toText(session.draft.text);
    const anchor = Math.min(selection.main.anchor, insert.length);
    view.dispatch({ changes: { from: 0, to: doc.length, insert }, selection: { anchor }, annotations: shown.of(true) });
    lastTyped = 0;
  });
  session.on("read", () => view.dispatch(setDiagnostics(view.state, diagnostics(session, view.state.doc))));
}
