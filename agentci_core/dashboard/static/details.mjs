// Shows the report's views of a run and of a scenario, and adds live updates, links and marks.
import { useState } from "hooks";
import { Awaited, Problem, address, ask, runPath, useAnswer } from "api";
import { count, parseExactly } from "format";
import { html } from "html";
import { href } from "route";
import { RunView } from "run";
import { ScenarioView, hasOnlyASample } from "scenario";
import { Icon } from "states";

const MARKS = [[true, "Right", "good", "tick"], [false, "Wrong", "bad", "cross"]];

export function RunPage({ params }) {
  const answer = useAnswer(address(runPath(params.id)), { about: [params.id || "last"] });
  const run = answer.data;
  if (!run) return html`<${Awaited} answer=${answer} />`;
  const above = html`<a href=${href("runs")}>Runs</a><span class="muted">${run.run_id}</span>`;
  const actions = run.state === "finished" && html`
    ${!run.shard && html`<a class="button" href=${href("compare", { after: run.run_id })}>Compare</a>`}
    <a class="button" download href=${address(runPath(run.run_id, "/report"), { format: "html" })}>Download</a>`;
  return html`<${Problem} of=${answer.problem} /><${RunView} run=${run} params=${params} above=${above} actions=${actions} />`;
}

const useScenario = (run, id) => useAnswer(run && address(runPath(run, "/scenario"), { id }), { about: [run], parse: parseExactly });

/** Shows a scenario. With `beside`, it is compared with that run's trial instead of the baseline. */
export function ScenarioPage({ params }) {
  const { id, beside } = params;
  const answer = useScenario(params.run || "last", id);
  const other = useScenario(beside, id);
  const waiting = [answer, ...(beside ? [other] : [])].find((each) => !each.data);
  if (waiting) return html`<${Awaited} answer=${waiting} />`;
  const scenario = answer.data;
  const run = scenario.run_id;
  const above = html`<a href=${href("runs")}>Runs</a><a href=${href("run", { id: run })}>${run}</a>
    ${beside && html`<a href=${href("compare", { before: beside, after: run })}>Compared with ${beside}</a>`}`;
  return html`<${Problem} of=${answer.problem} />
    <${ScenarioView} scenario=${scenario} params=${params} above=${above}
      reference=${beside && referenceFrom(other.data)}
      actions=${html`<a class="button" href=${href("trends", { suite: scenario.suite, scenario: id })}>Trend</a>`}
      review=${(trial) => html`<${Mark} scenario=${scenario} trial=${trial} />`} />`;
}

function referenceFrom(scenario) {
  if (hasOnlyASample(scenario)) return { ...scenario.reference, label: "Other run" };
  const trial = scenario.trials.find((each) => each.index === scenario.telling_trial);
  return {
    label: "Other run",
    output: trial?.output,
    tools: trial?.tool_calls?.map((call) => call.name),
    replies: trial?.transcript.map((turn) => turn.answer.output) ?? [],
  };
}

function Mark({ scenario, trial: { side, index } }) {
  const [saved, setSaved] = useState({});
  const stored = scenario.marks.find((mark) => mark.side === side && mark.index === index);
  const right = "right" in saved ? saved.right : stored?.right;
  function save(next) {
    const body = JSON.stringify({ scenario_id: scenario.scenario_id, side, index, right: next });
    ask(address(runPath(scenario.run_id, "/marks")), { method: "PUT", headers: { "Content-Type": "application/json" }, body }).then(
      (text) => {
        scenario.marks = [{ side, index, right: next }, ...scenario.marks];
        setSaved({ right: next, kept: JSON.parse(text) });
      },
      (problem) => setSaved({ right, problem }),
    );
  }
  return html`<div class="mark chips" role="group" aria-label="Mark this trial">
    <span>Was this answer right?</span>
    ${MARKS.map(([value, label, tone, shape]) => html`
      <button class=${tone} aria-pressed=${right === value} onClick=${() => save(right === value ? null : value)}><${Icon} shape=${shape} />${label}</button>`)}
    <span class="muted" role="status">${saved.kept
      ? html`Saved: <a download href="api/marks">${count(saved.kept.marks, "mark")}</a> in <code>${saved.kept.file}</code>`
      : html`<code>agentci calibrate</code> measures the judges against your marks.`}</span>
    <${Problem} of=${saved.problem} />
  </div>`;
}
