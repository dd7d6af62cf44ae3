// The answer at the top, the reasons for it, and the plot of load against recovery.

import { Chart, type Mark, type Series, highest } from "../base/chart";
import { find, onClick, prose, titledList } from "../base/dom";
import type { Refusal } from "../base/protocol";
import { explained, perSecond, sentence } from "../base/words";
import type { Curve, Finding, Judge } from "./judge";
import type { Session } from "./session";

const MOST_LOOP_STEPS = 4;
const MOST_CAVEATS = 5;
const PLOT_HEIGHT = 190;

function standing({ finding, failure }: Judge): string {
  if (failure) return `Not confirmed: ${failure}.`;
  if (!finding?.checked) return "Not yet confirmed:";
  return finding.checked.report.witness?.summary ?? "";
}

function adviceOn({ file, location }: Refusal, { draft }: Session): string {
  return file && file !== draft.file && !location ? "Give the model together with its files, under Your files." : "";
}

/** With `keepsTheLast`, the answer before this change stays, dimmed, for the moment that the next one takes. */
function showBanner(session: Session, judge: Judge, mistake: Refusal | undefined, keepsTheLast: boolean): void {
  const banner = find("#verdict");
  const summary = find("#summary");
  const { finding } = judge;
  const isKept = keepsTheLast && !finding && !mistake && !judge.isPreviewed && !judge.failure;
  const waiting = judge.failure ? "There is no verdict." : "Checking…";
  const text = mistake ? explained(mistake, session.draft.file) : (finding?.summary ?? waiting);
  if (!isKept) summary.replaceChildren(...prose(text));
  banner.dataset["tone"] = mistake ? "mistake" : (finding?.tone ?? "unsure");
  banner.dataset["stage"] = mistake ? "mistake" : finding?.checked ? "checked" : finding ? "preview" : "none";
  find("#standing").textContent = mistake ? adviceOn(mistake, session) : standing(judge);
  find("#again").hidden = !(judge.failure || (mistake && !mistake.location));
}

function showReasons({ loop, checked, tone }: Finding): void {
  const steps = loop.slice(0, MOST_LOOP_STEPS).map((step) => step.text);
  const caveats = checked?.report.caveats.slice(0, MOST_CAVEATS).map(sentence) ?? [];
  const requirements = (checked?.report.requirements ?? []).map(
    ({ requirement, holds, detail }) =>
      `${holds === null ? "Not known" : holds ? "Met" : "Not met"}: ${requirement} (${detail}).`,
  );
  find("#why").replaceChildren(
    ...titledList("Requirements", requirements),
    ...titledList("What keeps it down", steps),
    ...titledList("Not established", caveats),
  );
  find("#change").hidden = tone === "good" && !find("#fixes").hasChildNodes();
}

function showCurve(chart: Chart, { load, exit, tip }: Finding, { points, isChecked }: Curve): void {
  const series: Series[] = [
    { label: "healthy", ink: "good", points: points.map((at) => [at.scale * load, at.healthy_per_s]) },
    { label: "once tipped", ink: "bad", points: points.map((at) => [at.scale * load, at.tipped_per_s]) },
  ];
  const milder = points.filter((at) => at.less_tipped_per_s !== null);
  if (milder.length > 0) {
    series.push({
      label: "after the check's trigger",
      ink: "cause",
      points: milder.map((at) => [at.scale * load, at.less_tipped_per_s]),
    });
  }
  const marks: Mark[] = [{ label: `now ${perSecond(load)}`, ink: "plain", at: load }];
  if (exit) marks.push({ label: "recovers below", ink: "good", at: exit * load });
  if (tip) marks.push({ label: "falls over above", ink: "bad", at: tip * load });
  chart.show({
    x: { label: "requests a second", unit: "per_second", max: (points.at(-1)?.scale ?? 1) * load },
    y: { label: "Successes a second:", unit: "per_second", max: highest(series) },
    series,
    marks,
    labelRows: 2,
  });
  const here = points.find(({ scale }) => scale === 1);
  const tipped = here?.tipped_per_s ?? null;
  const states = [
    typeof here?.healthy_per_s === "number" && `${perSecond(here.healthy_per_s)} succeed while it is healthy`,
    tipped !== null && `${perSecond(Math.round(10 * tipped) / 10)} succeed once it is down`,
    typeof here?.less_tipped_per_s === "number" && `${perSecond(here.less_tipped_per_s)} after the check's trigger`,
  ].filter((state) => state !== false);
  const now = states.length ? `At this load, ${new Intl.ListFormat("en").format(states)}.` : "";
  find("#curve-note").textContent = `${now} ${isChecked ? "" : "This is the solver's curve, not yet confirmed."}`;
}

export function startVerdict(session: Session, judge: Judge): void {
  const chart = new Chart(find("#curve"), PLOT_HEIGHT);
  let isRead = false;
  let mayBeReadAsAPass = false;
  const clear = () => {
    chart.show();
    find("#curve-note").textContent = "";
    find("#why").replaceChildren();
  };
  const show = () => {
    const { finding, curve } = judge;
    showBanner(session, judge, isRead ? session.mistake : undefined, !mayBeReadAsAPass);
    if (finding) mayBeReadAsAPass = finding.checked !== undefined && finding.tone !== "bad";
    if (isRead && session.mistake) clear();
    if (finding) showReasons(finding);
    if (finding && curve) showCurve(chart, finding, curve);
    find("#why").ariaBusy = String(!finding);
    find("#curve").ariaBusy = String(!curve);
    find("#curve-note").ariaBusy = String(!curve);
  };
  session.on("opened", () => {
    find("#summary").textContent = "Checking…";
    clear();
  });
  for (const happening of ["changed", "read"] as const) {
    session.on(happening, () => {
      isRead = happening === "read";
      show();
    });
  }
  judge.onNews(show);
  onClick("#again", () => session.read());
}
