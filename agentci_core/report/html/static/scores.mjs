// Shows how a trial was scored: every check, and what each judge said.
import { score } from "format";
import { html } from "html";
import { Card, Meter, Score, Text } from "parts";
import { Sign, outcome } from "states";

const SUBSTITUTE_JUDGES = { screen: "screening model", fallback: "fallback judge" };
const RANKS = new Map([[false, 0], [null, 1], [true, 2]]);

export const Checks = ({ scores }) => html`<${Card} title="Checks"
  aside=${html`<span class="muted">${scores.filter((each) => each.passed).length} of ${scores.length} passed</span>`}>
  <ul class="checks">${scores.toSorted((a, b) => RANKS.get(a.passed) - RANKS.get(b.passed)).map((each) => html`<li>
    <${Sign} of=${outcome(each.passed)} />
    <div>
      <div class="name"><code>${each.name}</code>
        ${each.stand_in && html`<span class="tag warn">${SUBSTITUTE_JUDGES[each.stand_in]}</span>`}
      </div>
      ${each.reason && !each.criteria.length && html`<${Text}>${each.reason}<//>`}
    </div>
    ${each.threshold != null && html`<span class="muted">needs ${score(each.threshold)}</span><${Score} value=${each.value} />`}
  </li>`)}</ul>
<//>`;

export const Judgement = ({ of }) => html`<${Card} title="Judges on ${of.name}"
  aside=${of.agreement != null && html`<span class="muted">agreement ${score(of.agreement)}</span>`}>
  ${of.criteria.map((criterion) => html`<div class="criterion">
    <header>
      <h3>${criterion.name}</h3>
      ${of.criteria.length > 1 && html`<span class="muted">weight ${+criterion.weight.toFixed(2)}</span>`}
      <span class="score">${score(criterion.score)}<${Meter} value=${criterion.score} tone=${criterion.score < of.threshold ? "bad" : "good"} /></span>
    </header>
    <div class="votes">${votesOn(criterion, of).map((vote) => html`<blockquote>
      <header><code>${vote.judge}</code><b>${score(vote.score)}</b></header><${Text}>${vote.reason}<//>
    </blockquote>`)}</div>
  </div>`)}
<//>`;

const votesOn = (criterion, of) => (criterion.votes.length ? criterion.votes : [{ ...criterion, judge: of.judges.join(", ") }]);
