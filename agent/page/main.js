// What is on show, and what each control does.

import { Locked, ask, takeToken, upload } from "./api.js";
import { $, counted, facts, itemRow, setNote, unmatchedRow, verdict } from "./render.js";

const PAGE = 12;
const MOST = 1000;
const UNMATCHED_SHOWN = 100;
const REFRESH_MS = 3000;
const TYPING_MS = 120;

let place = null;
let latestDraw = 0;
let waitingForModel = false;

// Each view fetches, then returns a function that draws: a slow answer must not overwrite a newer one.
const views = {
  async recommend({ count }) {
    const answer = await ask("recommend", { count });
    waitingForModel = answer.basis === "unlearned";
    const title = { personal: "For you", popular: "Popular in the swarm", unlearned: "From the catalogue" };
    return () => list(title[answer.basis], answer, "You have seen everything in the catalogue.");
  },
  async search({ query, count }) {
    const answer = await ask("search", { query, count });
    return () => list(`Results for “${query}”`, answer, "Nothing in the catalogue has those words.");
  },
  async similar({ item, count }) {
    const answer = await ask("similar", { item, count });
    return () => list(`Similar to ${answer.to.title}`, answer, "Nothing else is in the catalogue.");
  },
  async history({ count }) {
    const answer = await ask("history", { count });
    const hint = "Nothing yet. Search for something to rate, or import a file under Your data.";
    return () => list(`Your history: ${counted(answer.total, "item")}`, answer, hint, { forget });
  },
  async data() {
    const { total, items } = await ask("unmatched", { count: UNMATCHED_SHOWN });
    return () => {
      $("unmatched").hidden = !total;
      const rest = total > items.length ? `; the first ${items.length}` : "";
      $("unmatched-title").textContent = counted(total, "unmatched row") + rest;
      $("unmatched-rows").replaceChildren(...items.map(unmatchedRow));
      reveal("data");
    };
  },
  async status() {
    const status = await ask("status");
    return () => {
      setNote($("status-note"), [status.waiting_for, status.advice].filter(Boolean).join(" "));
      $("facts").replaceChildren(...facts(status));
      reveal("status");
    };
  },
};

function list(title, answer, whenEmpty, extraActions) {
  const rows = $("items").children;
  const focused = [...rows].findIndex((row) => row.contains(document.activeElement));
  const actions = { rate, similar: ({ item }) => go({ view: "similar", item }, true), ...extraActions };
  $("list-title").textContent = title;
  setNote($("list-note"), answer.items.length ? answer.note : (answer.note ?? whenEmpty));
  $("items").replaceChildren(...answer.items.map((row) => itemRow(row, actions)));
  $("more").hidden = answer.items.length < place.count || place.count === MOST;
  reveal("list");
  if (focused >= 0) focusRow(focused);
}

function focusRow(at) {
  const rows = $("items").children;
  (rows[Math.min(at, rows.length - 1)]?.querySelector("[tabindex='0']") ?? $("list-title")).focus();
}

function reveal(id) {
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== id;
  for (const tab of document.querySelectorAll("nav button")) {
    if (tab.dataset.view === place.view && id !== "locked") tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
}

async function attempt(work) {
  try {
    await work();
    setNote($("problem"), null);
  } catch (error) {
    say("");
    if (error instanceof Locked) return reveal("locked");
    setNote($("problem"), error.message);
    $("problem").scrollIntoView({ block: "nearest" });
  }
}

async function draw() {
  const mine = ++latestDraw;
  const paint = await views[place.view](place);
  if (mine === latestDraw) paint();
}

// Places live in the history's state, not the address, so that no search or item enters the browser's history.
function go(next, moveFocus = false) {
  const refining = next.view === "search" && place.view === "search";
  place = { count: PAGE, ...next };
  history[refining ? "replaceState" : "pushState"](place, "");
  if (place.view !== "search") $("query").value = "";
  say("");
  return attempt(async () => {
    await draw();
    if (moveFocus) document.querySelector("main > section:not([hidden]) h2").focus();
  });
}

function say(text, undoable = false) {
  $("toast-text").textContent = text;
  $("toast").classList.toggle("quiet", !text);
  $("undo").hidden = !undoable;
}

const change = (work) => attempt(async () => (await work(), draw()));

function rate({ item }, rating) {
  change(async () => {
    const row = await ask("rate", { item, rating });
    say(`${row.title}: ${verdict(row)}`, true);
  });
}

function forget({ item, title }) {
  if (!confirm(`Erase ${title} from your history? This cannot be undone.`)) return;
  change(async () => say(`Erased ${(await ask("forget", { item })).title}`));
}

function undo() {
  if ($("undo").hidden) return;
  if (document.activeElement === $("undo")) document.querySelector("main > section:not([hidden]) h2").focus();
  // At once, or a double click would take back two changes.
  say("");
  change(async () => {
    const undone = await ask("undo");
    say(undone.undone === "import" ? "Took back the import" : `Undone. ${undone.title}: ${verdict(undone)}`);
  });
}

let typing;
function search(moveFocus) {
  clearTimeout(typing);
  const query = $("query").value.trim();
  go(query ? { view: "search", query } : { view: "recommend" }, moveFocus);
}
$("query").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS);
});
$("search-form").addEventListener("submit", (event) => (event.preventDefault(), search(true)));

for (const tab of document.querySelectorAll("nav button")) {
  tab.addEventListener("click", () => (clearTimeout(typing), go({ view: tab.dataset.view }, true)));
}

$("more").addEventListener("click", () => {
  const shown = $("items").children.length;
  place.count = Math.min(place.count * 2, MOST);
  attempt(async () => (await draw(), focusRow(shown)));
});

$("file").addEventListener("change", () => {
  const [file] = $("file").files;
  if (!file) return;
  say(`Reading ${file.name}…`);
  change(async () => {
    const { rows, matched, changed } = await upload(file).finally(() => ($("file").value = ""));
    say(`Read ${counted(rows, "row")}: ${matched} matched, ${changed ? `${changed} new` : "nothing new"}`, changed > 0);
  });
});

$("export").addEventListener("click", () =>
  attempt(async () => {
    const href = URL.createObjectURL(new Blob([(await ask("export")).csv], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "peermf-history.csv" }).click();
    URL.revokeObjectURL(href);
  }),
);

$("undo").addEventListener("click", undo);
$("delete").addEventListener("click", () => $("confirm").showModal());
$("keep").addEventListener("click", () => $("confirm").close());
$("erase").addEventListener("click", () => {
  $("confirm").close();
  change(async () => (await ask("delete", { confirm: true }), say("Your history is erased")));
});

addEventListener("keydown", (event) => {
  if (event.target === $("query") || event.ctrlKey || event.metaKey || event.altKey || $("confirm").open) return;
  if (event.key === "/") event.preventDefault(), $("query").select();
  if (event.key === "u") undo();
});

// A list that someone may be reading or rating is never reordered under their hands.
setInterval(() => {
  const idle = place.view === "recommend" && waitingForModel && !$("items").matches(":hover, :focus-within");
  if (!document.hidden && (place.view === "status" || idle)) attempt(draw);
}, REFRESH_MS);

function start() {
  place = history.state ?? { view: "recommend", count: PAGE };
  $("query").value = place.query ?? "";
  attempt(async () => {
    const [{ swarm }] = await Promise.all([ask("status"), draw()]);
    $("swarm").textContent = swarm;
    document.title = `${swarm} · peermf`;
  });
}
addEventListener("popstate", () => (takeToken(), start()));
takeToken();
start();
