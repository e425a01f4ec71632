// Keeps the view and its settings in the URL's fragment, as in `#/run?id=last&status=regressed`.
import { useEffect, useState } from "hooks";

function current() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(view, params = {}) {
  const query = `${new URLSearchParams(Object.entries(params).filter(([, value]) => value))}`;
  return `#/${view}${query && "?"}${query}`;
}

/** Returns the URL of the present view with some settings changed. */
export function amended(changes) {
  const { view, params } = current();
  return href(view, { ...params, ...changes });
}

/** Changes settings without a new history entry, so that Back leaves the view and does not undo each letter of a search. */
export function refine(changes) {
  history.replaceState(null, "", amended(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

// Scroll positions are saved here, since after Back a view is drawn too late for the browser to restore its own.
history.scrollRestoration = "manual";
addEventListener("click", (event) => event.target.closest("a") && history.replaceState({ top: scrollY }, ""));

export function useRoute() {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = () => setRoute(current());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
