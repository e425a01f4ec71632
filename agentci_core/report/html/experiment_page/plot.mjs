// Plots each variant's pass rate against its cost, or against its latency if no cost is known.
import { dollars, milliseconds, percent } from "format";
import { html } from "html";
import { Card } from "parts";

const WIDTH = Math.min(1100, Math.max(360, innerWidth - 50));
const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [340, 64, WIDTH / 9, 20, 52];
const [LINE, LABEL_WIDTH] = [15, 80];
const COST = { key: "cost_usd", name: "cost", title: "Cost of a trial", show: dollars };
const LATENCY = { key: "latency_p50_ms", name: "latency", title: "Median latency", show: milliseconds };

/** Returns round values from 0 to just past `most`. */
function ticks(most) {
  const power = 10 ** Math.floor(Math.log10(most / 5));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => most / each <= 5);
  return Array.from({ length: Math.floor(most / step) + 2 }, (_, at) => +(at * step).toPrecision(6));
}

/** Moves labels down until none covers another. */
function labelled(points) {
  const placed = [];
  for (const point of points.toSorted((one, other) => one.y - other.y)) {
    const near = placed.filter((other) => Math.abs(other.x - point.x) < LABEL_WIDTH);
    placed.push({ ...point, labelY: Math.max(point.y, ...near.map((other) => other.labelY + LINE)) });
  }
  return placed;
}

export function Plot({ variants, toneOf }) {
  const axis = variants.some((each) => each.cost_usd) ? COST : LATENCY;
  const shown = variants.filter((each) => each.pass_rate != null && each[axis.key] != null);
  if (!shown.length) return null;
  const across = ticks(Math.max(...shown.map((each) => each[axis.key])) || 1);
  const lowest = Math.min(0.8, Math.floor(5 * Math.min(...shown.map((each) => each.pass_rate_interval[0]))) / 5);
  const up = Array.from({ length: 5 }, (_, at) => lowest + (at * (1 - lowest)) / 4);
  const x = (value) => LEFT + (value / across.at(-1)) * (WIDTH - LEFT - RIGHT);
  const y = (share) => TOP + ((1 - share) / (1 - lowest)) * (HEIGHT - TOP - BOTTOM);
  const points = labelled(shown.map((variant) => ({ variant, x: x(variant[axis.key]), y: y(variant.pass_rate) })));
  const missing = variants.filter((each) => !shown.includes(each)).map((each) => each.name);
  const hint = `${axis === COST ? "" : "No cost is known. "}Up and left is better.${missing.length ? ` No figure for ${missing.join(", ")}.` : ""}`;
  return html`<${Card} title="Quality against ${axis.name}" aside=${html`<span class="muted">${hint}</span>`}>
    <svg class="plot" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Pass rate against ${axis.name}. The table has the figures.">
      ${up.map((share) => html`<line class="rule" x1=${LEFT} x2=${WIDTH - 24} y1=${y(share)} y2=${y(share)} />
        <text class="tick" x=${LEFT - 8} y=${y(share) + 4} text-anchor="end">${percent(share)}</text>`)}
      ${across.map((value) => html`<text class="tick" x=${x(value)} y=${HEIGHT - BOTTOM + 20} text-anchor="middle">${axis.show(value)}</text>`)}
      <text class="tick" x=${WIDTH / 2} y=${HEIGHT - 10} text-anchor="middle">${axis.title}</text>
      <text class="tick" transform="translate(16 ${(HEIGHT - BOTTOM + TOP) / 2}) rotate(-90)" text-anchor="middle">Pass rate</text>
      ${points.map(({ variant, ...at }) => html`<g class="point ${toneOf(variant)}">
        <title>${variant.name}: ${variant.cells[1]}, ${axis.show(variant[axis.key])}</title>
        <line x1=${at.x} x2=${at.x} y1=${y(variant.pass_rate_interval[0])} y2=${y(variant.pass_rate_interval[1])} />
        <circle cx=${at.x} cy=${at.y} r="6" />
        <text x=${at.x + 11} y=${at.labelY + 4}>${variant.name}</text>
      </g>`)}
    </svg>
  <//>`;
}
