// Marks where two texts differ.
import { html } from "html";

const PATIENCE_MS = 300;

/** Undefined if they differ too much to work out quickly. */
export function differences(before, now) {
  const parts = Diff.diffWordsWithSpace(before, now, { timeout: PATIENCE_MS });
  // A lone space or comma that both happen to have would chop one rewritten phrase into many.
  const isChance = (part, at) => !part.added && !part.removed && at > 0 && at < parts.length - 1 && /^[\s.,]*$/.test(part.value);
  return parts?.flatMap((part, at) => (isChance(part, at) ? [{ ...part, removed: true }, { ...part, added: true }] : part));
}

/** One side of the difference: `change` is "removed" for the earlier, and "added" for the later. */
export function marked(parts, change) {
  const runs = [];
  for (const part of parts.filter((each) => each[change] || !(each.added || each.removed))) {
    const last = runs.at(-1);
    if (typeof part.value === "string" && last?.changed === part[change]) last.value += part.value;
    else runs.push({ changed: part[change], value: part.value });
  }
  const tag = change === "added" ? "ins" : "del";
  return runs.map(({ changed, value }) => html`<${changed ? tag : "span"}>${value}<//>`);
}
