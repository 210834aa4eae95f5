// Answers to elements. Text only ever enters the page as text nodes.

export const $ = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

export function setNote(node, text) {
  if (node.textContent !== (text ?? "")) node.textContent = text ?? "";
  node.hidden = !text;
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function verdict(row) {
  if (row.rating !== null) return `${row.rating} of 5`;
  if (row.plays !== null) return counted(row.plays, "play");
  if (!row.seen) return "not in your history";
  return row.liked ? "seen" : "disliked";
}

function button(attributes, text, onClick) {
  const node = element("button", attributes, text);
  node.addEventListener("click", onClick);
  return node;
}

// One tab stop for the five: arrow keys move, Enter rates, and so does a digit.
function stars(row, rate) {
  const lit = Math.round(row.rating ?? 0);
  const buttons = [1, 2, 3, 4, 5].map((n) => {
    const attributes = {
      "aria-label": counted(n, "star"),
      "aria-pressed": n === row.rating,
      class: n <= lit ? "lit" : "",
      tabindex: n === (lit || 4) ? 0 : -1,
    };
    return button(attributes, "", () => rate(row, n));
  });
  const group = element("div", { class: "stars", role: "toolbar", "aria-label": `Rate ${row.title}` }, ...buttons);
  group.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) buttons[buttons.indexOf(event.target) + step]?.focus();
    else if (/^[1-5]$/.test(event.key)) rate(row, Number(event.key));
  });
  return group;
}

export function itemRow(row, actions) {
  const reasons = (row.because ?? []).flatMap(({ title }, at) => [
    at ? " and " : "Because you liked ",
    element("bdi", {}, title),
  ]);
  const details = row.seen ? [`In your history: ${verdict(row)}`] : reasons;
  const action = (text, label, run) => button({ "aria-label": `${label} ${row.title}` }, text, () => run(row));
  return element(
    "li",
    {},
    element("div", { class: "about" }, element("h3", { dir: "auto" }, row.title), element("small", {}, ...details)),
    element(
      "div",
      { class: "actions" },
      stars(row, actions.rate),
      action("Similar", "Similar to", actions.similar),
      actions.forget && action("Erase", "Erase", actions.forget),
    ),
  );
}

export const unmatchedRow = (row) =>
  element("li", {}, element("bdi", {}, row.title), " ", element("small", {}, row.reason));

function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${["bytes", "kB", "MB", "GB"][power]}`;
}

export function facts(status) {
  const reachable = { true: `Yes, at ${status.address}`, false: "No, it only dials out", null: "Not known yet" };
  const cap = status.traffic_cap === null ? "" : ` of ${size(status.traffic_cap)}`;
  return Object.entries({
    Swarm: `${status.swarm}, ${counted(status.catalogue_items, "item")}; you are member ${status.member}`,
    Agent: status.resting ? "Resting" : "Running",
    Neighbours: String(status.neighbours),
    Reachable: reachable[status.reachable],
    Model: status.basis === "unlearned" ? "Nothing learned yet" : `Cycle ${status.cycle}`,
    Traffic: `${counted(status.exchanges, "exchange")}, ${size(status.bytes_sent)} sent, ${size(status.bytes_received)} received`,
    Today: size(status.bytes_today) + cap,
    Shared: `${counted(status.contributions, "contribution")}. ${status.shared}`,
    "Privacy budget": status.epsilon && `Epsilon ${(status.epsilon_spent ?? 0).toFixed(2)} of ${status.epsilon} spent`,
    History: `${counted(status.history_items, "item")}, ${counted(status.unmatched, "unmatched row")}`,
  })
    .filter(([, text]) => text)
    .flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
}
