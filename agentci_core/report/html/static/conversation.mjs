// Shows a trial turn by turn: what was said, the tools that were called, and each answer beside the reference.
import { useMemo } from "hooks";
import { differences, marked } from "differences";
import { count } from "format";
import { html } from "html";
import { LONG_TEXT, Text } from "parts";
import { Icon } from "states";

const ROLES = { user: "User", assistant: "Agent", system: "System", tool: "Tool" };
const OPEN_CALLS = 3;

const written = (value, indent) => (typeof value === "string" ? value : JSON.stringify(value, null, indent));

export function Conversation({ scenario, trial, reference }) {
  const whole = !trial.transcript.length;
  const turns = whole ? [{ input: scenario.input, answer: trial }] : trial.transcript;
  const label = trial.side === "base" ? "Base commit" : "This trial";
  const before = (at) => (whole ? reference.output : reference.replies[at]);
  return html`<div class="conversation">
    ${scenario.earlier.map(({ role, content }) => html`<${Said} by=${ROLES[role] ?? role} text=${content} earlier />`)}
    ${turns.map(({ input, answer }, at) => html`
      <${Said} by=${whole ? "User" : `User, turn ${at + 1}`} text=${input} />
      ${answer.tool_calls?.map((call, _, calls) => html`<${Call} call=${call} open=${calls.length <= OPEN_CALLS} />`)}
      ${answer.retrieved?.length > 0 && html`<${Retrieved} passages=${answer.retrieved} />`}
      ${answer.error && !answer.output
        ? before(at) != null && html`<${Said} by=${reference.label} text=${before(at)} earlier />`
        : html`<${Reply} labels=${[reference.label, label]} before=${before(at)} now=${answer.output} />`}
      ${answer.log && html`<${Folded} title="What the agent printed" text=${answer.log} />`}`)}
    ${trial.diff != null && html`<${Folded} title="Changes to the workspace" text=${trial.diff || "No file changed."} />`}
    ${reference.tools && trial.tool_calls && html`<${Trajectories} labels=${[reference.label, label]}
      before=${reference.tools} now=${trial.tool_calls.map((call) => call.name)} />`}
  </div>`;
}

export const Sample = ({ text, reference }) => html`<div class="conversation">
  ${text == null
    ? html`<p class="muted">None is kept for this scenario.</p>`
    : html`<${Reply} labels=${[reference?.label, "This run"]} before=${reference?.output} now=${text} />`}
</div>`;

const Reply = ({ labels, before, now }) =>
  before == null || before === now
    ? html`<${Said} by="Agent" note=${before != null && `same as the ${labels[0].toLowerCase()}`} text=${now} agent />`
    : html`<${Answers} labels=${labels} before=${before} now=${now} />`;

const Said = ({ by, note, text, agent, earlier }) => html`<div class="said ${agent ? "agent" : ""} ${earlier ? "earlier" : ""}">
  <h3>${by}${note && html` <span class="muted">· ${note}</span>`}</h3><${Text}>${text}<//>
</div>`;

const Call = ({ call, open }) => html`<details class="call" open=${open}>
  <summary><${Icon} shape="tool" /><code><b>${call.name}</b> <span class="muted">${written(call.arguments ?? "").slice(0, 200)}</span></code></summary>
  <dl>
    <dt>Arguments</dt><dd><pre><${Text}>${written(call.arguments ?? "", 2)}<//></pre></dd>
    ${call.result != null && html`<dt>Result</dt><dd><pre><${Text}>${written(call.result, 2)}<//></pre></dd>`}
  </dl>
</details>`;

const Folded = ({ title, text }) => html`<details class="call">
  <summary>${title}</summary>
  <pre><${Text}>${text}<//></pre>
</details>`;

const Retrieved = ({ passages }) => html`<details class="call">
  <summary><${Icon} shape="search" />Retrieved ${count(passages.length, "passage")}</summary>
  <ol>${passages.map((passage) => html`<li><${Text}>${passage}<//></li>`)}</ol>
</details>`;

function Answers({ labels, before, now }) {
  const parts = useMemo(() => Math.max(before.length, now.length) <= LONG_TEXT && differences(before, now), [before, now]);
  const side = (text, change) => (parts && text ? html`<p class="text" dir="auto">${marked(parts, change)}</p>` : html`<${Text}>${text}<//>`);
  return html`<div class="sides">
      <div class="said"><h3>${labels[0]}</h3>${side(before, "removed")}</div>
      <div class="said agent"><h3>${labels[1]}</h3>${side(now, "added")}</div>
    </div>
    ${!parts && html`<p class="muted">These answers differ in too many places to mark.</p>`}`;
}

function Trajectories({ labels, before, now }) {
  const parts = Diff.diffArrays(before, now).flatMap((part) => part.value.map((name) => ({ ...part, value: html`<code>${name}</code>` })));
  const side = (names, change) => html`<p class="steps">${names.length ? marked(parts, change) : html`<span class="muted">none</span>`}</p>`;
  return parts.some((part) => part.added || part.removed) && html`<div class="sides">
    <div class="said"><h3>${labels[0]}: tools</h3>${side(before, "removed")}</div>
    <div class="said agent"><h3>${labels[1]}: tools</h3>${side(now, "added")}</div>
  </div>`;
}
