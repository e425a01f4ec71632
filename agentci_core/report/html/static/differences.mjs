// Marks where two texts differ.
import { html } from "html";

const TIMEOUT_MS = 300;

/** Compares two texts word by word. Returns undefined if they differ too much to compare quickly. */
export function differences(before, now) {
  const parts = Diff.diffWordsWithSpace(before, now, { timeout: TIMEOUT_MS });
  // A lone space or comma that both texts share is marked too, or it would split one rewritten phrase into many.
  const isChance = (part, at) => !part.added && !part.removed && at > 0 && at < parts.length - 1 && /^[\s.,]*$/.test(part.value);
  return parts?.flatMap((part, at) => (isChance(part, at) ? [{ ...part, removed: true }, { ...part, added: true }] : part));
}

/** Shows one side of the difference: `change` is "removed" for the earlier, and "added" for the later. */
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
