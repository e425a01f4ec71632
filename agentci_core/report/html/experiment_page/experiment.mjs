// Starts the report of an experiment: the table, the plot, the grid and the answers that differ.
import { useState } from "hooks";
import { render } from "preact";
import { commit, count, moment } from "format";
import { html } from "html";
import { Card, Heading, Notice, Sentence, Table, Text } from "parts";
import { Plot } from "plot";
import { Shell } from "shell";
import { Badge, Sign, outcome } from "states";

const experiment = JSON.parse(document.getElementById("data").textContent);
const { variants } = experiment;
const LOOKS = {
  reference: { tone: "plain", shape: "flag" },
  better: { tone: "good", shape: "up" },
  no_worse: { tone: "info", shape: "tick" },
  worse: { tone: "bad", shape: "down" },
  unknown: { tone: "warn", shape: "query" },
};
const look = (variant) => ({ ...LOOKS[variant.finding], label: variant.cells.at(-1) });

/** Shows the first `step` items, and a button for more. */
function useMore(items, step) {
  const [most, setMost] = useState(step);
  const rest = items.length - most;
  const button = rest > 0 && html`<div class="pager"><span>${count(rest, "more row")}</span>
    <button onClick=${() => setMost(most + 10 * step)}>Show more</button></div>`;
  return [items.slice(0, most), button];
}

function Figure({ text }) {
  const [value, interval] = text.split(/ \((.*)\)/);
  return html`<b>${value}</b>${interval && html`<div class="under">${interval}</div>`}`;
}

function Results() {
  const columns = experiment.columns.map((heading, at) => [heading, (row) => html`<${Figure} text=${row.cells[at]} />`, "figure"]);
  columns[0] = [columns[0][0], (row) => html`<b>${row.name}</b><div class="under reason">${row.set_up}</div>`, "lead"];
  columns.push([columns.pop()[0], (row) => html`<${Badge} of=${look(row)} />`, "fit"]);
  return html`<${Card} title="Variants">
    <${Table} label="Variants" columns=${columns} rows=${variants} keyOf=${(row) => row.name} />
    <p class="legend muted">${experiment.legend}</p>
  <//>`;
}

const Said = ({ name, answer }) => html`<div class="said agent">
  <h3><${Sign} of=${outcome(answer.passed)} /> ${name}</h3>
  <${Text}>${answer.output}<//>
  ${answer.causes.map((cause) => html`<p class="text muted cause">${cause}</p>`)}
</div>`;

const Answers = ({ input, answers }) => html`<div class="conversation">
  ${input && html`<div class="said"><h3>Input</h3><${Text}>${input}<//></div>`}
  <div class="answers">${answers.map(([name, answer]) => answer && html`<${Said} name=${name} answer=${answer} />`)}</div>
</div>`;

const rate = (cell) => cell.passed / cell.trials;

function spread({ cells }) {
  const rates = cells.filter((cell) => cell.trials).map(rate);
  return rates.length ? Math.max(...rates) - Math.min(...rates) : 0;
}

function Cell({ cell }) {
  if (!cell.trials) return html`<td class="plain">${cell.answer ? "not scored" : "not run"}</td>`;
  return html`<td class=${rate(cell) === 1 ? "good" : cell.passed ? "warn" : "bad"}>${cell.passed} of ${cell.trials}</td>`;
}

const BY_SPREAD = experiment.scenarios.toSorted((one, other) => spread(other) - spread(one));

function Grid() {
  const [rows, more] = useMore(BY_SPREAD, 50);
  const [open, setOpen] = useState(null);
  const hint = html`<span class="muted">Passes in all rounds. Choose a scenario to see its answers.</span>`;
  return html`<${Card} title="Scenarios by variants" aside=${hint}>
    <div class="scrolls"><table class="grid" aria-label="Scenarios by variants">
      <thead><tr><th scope="col">Scenario</th>${variants.map(({ name }) => html`<th scope="col">${name}</th>`)}</tr></thead>
      <tbody>${rows.map((row) => html`<tr>
          <td><button class="quiet" aria-expanded=${open === row} onClick=${() => setOpen(open === row ? null : row)}>${row.scenario_id}</button></td>
          ${row.cells.map((cell) => html`<${Cell} cell=${cell} />`)}
        </tr>
        ${open === row && html`<tr><td class="opened" colspan=${variants.length + 1}>
          <${Answers} input=${row.input} answers=${row.cells.map((cell, at) => [variants[at].name, cell.answer])} />
        </td></tr>`}`)}</tbody>
    </table></div>${more}
  <//>`;
}

function Differences() {
  const [rows, more] = useMore(experiment.differences, 10);
  return html`<${Card} title="Where they differ" aside=${html`<span class="muted">The clearest first. A few trials can differ by chance.</span>`}>
    ${rows.map((each, at) => html`<details class="difference" open=${at < 3}>
      <summary><b>${each.scenario_id}</b> <span class="muted">${each.tally}</span></summary>
      <${Answers} input=${each.input} answers=${[[variants[0].name, each.reference_answer], [each.variant, each.answer]]} />
    </details>`)}${more}
  <//>`;
}

const Report = () => html`<${Shell} home="#" place="">
  <${Heading} title="Experiment on ${experiment.suite}">
    <span>${moment(experiment.started_at)}</span>
    ${experiment.commit && html`<code>${commit(experiment.commit)}${experiment.dirty ? " with changes" : ""}</code>`}
    <span>${experiment.totals}</span>
  <//>
  ${experiment.warnings.map((text) => html`<${Notice} tone="warn"><${Sentence} text=${text} /><//>`)}
  <${Card}><ul class="checks">
    ${variants.slice(1).map((each) => html`<li><${Sign} of=${look(each)} /><div><${Sentence} text=${each.conclusion} /></div></li>`)}
  </ul><//>
  <${Results} />
  ${experiment.notes.map((text) => html`<${Notice} tone="info"><${Sentence} text=${text} /><//>`)}
  <${Plot} variants=${variants} toneOf=${(variant) => look(variant).tone} />
  ${experiment.differences.length > 0 && html`<${Differences} />`}
  <${Grid} />
<//>`;

render(html`<${Report} />`, document.getElementById("page"));
