// Shows score, cost and latency over time, for the suite, a category or a scenario.
import { Awaited, Gaps, address, useAnswer } from "api";
import { Chart, ScoreChart } from "chart";
import { count, dollars, milliseconds, moment, score } from "format";
import { SuiteSelect } from "history";
import { html } from "html";
import { Card, Empty, Heading, PagedTable, Select, named } from "parts";
import { href, refine } from "route";
import { Origin } from "run";
import { Badge, VERDICTS } from "states";

const SOURCES = [["", "Without pull requests"], ["1", "With pull requests"]];
const LENGTHS = [["30", "Last 30 runs"], ["", "Last 200 runs"], ["1000", "Last 1,000 runs"]];

export function TrendsPage({ params }) {
  const { suite, category, scenario, limit, pull_requests } = params;
  const answer = useAnswer(address("trends", { suite, category, scenario, limit, pull_requests }));
  const stats = useAnswer(address("stats", { suite })).data;
  const points = answer.data?.points;
  const only = (changes) => refine({ category: "", scenario: "", page: "", ...changes });
  return html`<${Heading} title="Trends">
      <span>${scenario ? `Scenario ${scenario}` : category ? `Category ${category}` : "The whole suite"}</span>
      ${points && html`<span>${answer.data.suite}</span><span>${count(points.length, "run")}</span>`}
    <//>
    <div class="filters">
      <${SuiteSelect} stats=${stats} params=${params} onChange=${(value) => only({ suite: value })} />
      <${Select} label="Category" name="category" params=${params} options=${named("All categories", stats?.categories ?? [])}
        onChange=${(value) => only({ category: value })} />
      <input aria-label="Scenario" placeholder="A scenario's id" key=${scenario} defaultValue=${scenario ?? ""} list="scenarios"
        onChange=${(event) => only({ scenario: event.target.value.trim() })} />
      <datalist id="scenarios">${stats?.scenarios?.map((id) => html`<option value=${id} />`)}</datalist>
      <${Select} label="Pull requests" name="pull_requests" params=${params} options=${SOURCES} />
      <${Select} label="Length" name="limit" params=${params} options=${LENGTHS} />
    </div>
    <${Gaps} answer=${answer} />
    ${points ? html`<div class="column" aria-busy=${answer.stale}><${Charts} points=${points} params=${params} /></div>` : html`<${Awaited} answer=${answer} />`}`;
}

function Charts({ points, params }) {
  if (!points.length) return html`<${Card}><${Empty} title="Nothing to draw">No finished run has a score for this choice.<//><//>`;
  const target = ({ run_id }) => (params.scenario ? href("scenario", { run: run_id, id: params.scenario }) : href("run", { id: run_id }));
  const columns = [
    ["Verdict", (point) => html`<${Badge} of=${VERDICTS[point.verdict]} />`, "fit"],
    ["Run", (point) => html`<div class="name"><a href=${target(point)}>${moment(point.started_at)}</a></div>`, "lead"],
    ["Commit", (point) => html`<span class="origin"><${Origin} run=${point} /></span>`, "fit"],
    ["Score", (point) => score(point.score), "figure"],
    ["95% interval", (point) => (point.low == null ? "–" : `${score(point.low)} to ${score(point.high)}`), "figure"],
    ["Cost", (point) => dollars(point.cost_usd), "figure"],
    ["Latency", (point) => milliseconds(point.latency_ms), "figure"],
  ];
  return html`<${ScoreChart} title="Score" points=${points} height=${260} />
    <div class="halves">
      <${Chart} title="Cost of a trial" points=${points} field="cost_usd" format=${dollars} height=${180} />
      <${Chart} title="Latency of a trial" points=${points} field="latency_ms" format=${milliseconds} height=${180} />
    </div>
    <${Card} title="The runs behind the charts">
      <${PagedTable} label="Points" columns=${columns} rows=${points.toReversed()} page=${params.page} keyOf=${(point) => point.run_id} />
    <//>`;
}
