// Asking the server, and hearing from it when runs change. Addresses are relative, so a proxy may add a prefix.
import { useEffect, useState } from "hooks";
import { html } from "html";
import { Card, Empty, Notice, Sentence } from "parts";

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 5000;
const listeners = new Set();

export function address(path, params = {}) {
  return `api/${path}?${new URLSearchParams(Object.entries(params).filter(([, value]) => value))}`;
}

export const runPath = (id, rest = "") => `runs/${encodeURIComponent(id || "last")}${rest}`;

/** Rejects with {error, fix}. */
export async function ask(url, options = {}, parse = JSON.parse) {
  let response, body;
  try {
    response = await fetch(url, options);
    if (response.status === 401) location.reload();
    body = parse(await response.text());
  } catch {
    throw { error: "The dashboard's server gave no answer that can be read.", fix: "Is `agentci dashboard` still running?" };
  }
  if (!response.ok) throw body;
  return body;
}

/**
 * The answer at `url`, asked for again whenever runs change: any run, or with `about`, a run whose id starts so.
 * `stale` says that `data` is still that of an earlier address.
 */
export function useAnswer(url, { about, parse } = {}) {
  const [answer, setAnswer] = useState({});
  useEffect(() => {
    if (!url) return;
    let wanted = true, busy = false, outdated = false;
    async function load() {
      if ((outdated = busy)) return;
      busy = true;
      const next = await ask(url, {}, parse).then((data) => ({ data }), (problem) => ({ problem }));
      busy = false;
      if (!wanted) return;
      setAnswer((last) => ({ data: last.url === url ? last.data : undefined, url, ...next }));
      if (outdated) load();
    }
    const concerns = (ids) => !ids || !about || about.some((name) => name === "last" || ids.some((id) => id.startsWith(name)));
    const listener = (ids) => concerns(ids) && load();
    listeners.add(listener);
    load();
    return () => {
      wanted = false;
      listeners.delete(listener);
    };
  }, [url]);
  return { data: answer.data, problem: answer.url === url && answer.problem, stale: answer.url !== url };
}

/** Keeps the socket open, and says whether it is: null until the first try. */
export function useLive() {
  const [open, setOpen] = useState(null);
  useEffect(() => {
    let wait = FIRST_RETRY_MS;
    const tell = (ids) => listeners.forEach((listener) => listener(ids));
    (function connect() {
      const socket = new WebSocket(new URL("api/live", location.href).href.replace(/^http/, "ws"));
      socket.onmessage = (event) => tell(JSON.parse(event.data).changed);
      socket.onopen = () => {
        wait = FIRST_RETRY_MS;
        setOpen(true);
        tell(null); // Anything may have changed while nobody listened.
      };
      socket.onclose = () => {
        setOpen(false);
        setTimeout(connect, wait);
        wait = Math.min(2 * wait, LAST_RETRY_MS);
      };
    })();
  }, []);
  return open;
}

export const Problem = ({ of }) => of && html`<${Notice} tone="warn"><span role="alert"><${Sentence} text="${of.error} ${of.fix ?? ""}" /></span><//>`;

/** Stands in for what an answer will show. */
export const Awaited = ({ answer }) =>
  answer.problem
    ? html`<${Card}><div role="alert"><${Empty} title=${answer.problem.error}><${Sentence} text=${answer.problem.fix ?? ""} /><//></div><//>`
    : html`<div class="loading" role="status" aria-busy="true">Loading…</div>`;

/** Why a list or a chart may be short of runs. */
export const Gaps = ({ answer: { data, problem } }) => html`
  <${Problem} of=${data && (problem || data.store_error)} />
  ${data?.indexing > 0 && html`<${Notice} tone="info">Still reading ${data.indexing.toLocaleString("en")} runs. The page fills in as they come.<//>`}`;
