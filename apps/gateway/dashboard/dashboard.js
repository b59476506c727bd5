// Draws /admin/status. Its values go into the page as text, never as markup.

const REFRESH_MS = 2000;

/** An element with these classes and children. */
function element(tag, classes, ...children) {
  const created = document.createElement(tag);
  created.className = classes;
  created.append(...children);
  return created;
}

function shape(tag, attributes, ...children) {
  const created = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, value);
  created.append(...children);
  return created;
}

function show(id, children, otherwise) {
  document
    .getElementById(id)
    .replaceChildren(...(children.length > 0 ? children : [element("p", "empty", otherwise)]));
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const share = (part, whole) => (whole > 0 ? part / whole : 0);
const percent = (value) => `${Math.round(100 * value)}%`;
const count = new Intl.NumberFormat("en", { notation: "compact" }).format;
const rounded = (value) => Number(value.toPrecision(2));
const seconds = (value) => (value < 1 ? `${rounded(1000 * value)} ms` : `${rounded(value)} s`);
const promptTokens = (totals) => totals.cached_tokens + totals.computed_tokens;
const reuse = (totals) => share(totals.cached_tokens, promptTokens(totals));

/** A bar of `[class, share]` layers, the last on top. */
function track(...layers) {
  const fills = layers.map(([tone, filled]) => {
    const fill = element("div", tone);
    fill.style.width = percent(Math.min(filled, 1));
    return fill;
  });
  return element("div", "track", ...fills);
}

function gauge(label, note, ...layers) {
  return element("div", "gauge", element("small", "", label), track(...layers), element("small", "", note));
}

function tier(label, used, capacity) {
  return capacity > 0 ? [gauge(label, percent(used / capacity), ["cached", used / capacity])] : [];
}

/** What an actor is doing in a few words, and its gauges. */
function describe({ load, upstream, upstreams, store, scale }) {
  if (upstream) {
    const calls = gauge("calls", `${upstream.calls} of ${upstream.depth}`, [
      "busy",
      upstream.calls / upstream.depth,
    ]);
    return [`${upstream.engine}, ${upstream.state}`, [calls], upstream.warning];
  }
  if (load) {
    const claimed = share(load.claimed_pages, load.pages);
    const held = share(load.held_pages, load.pages);
    const device = gauge("device", `${percent(claimed)} in use`, ["cached", held], ["busy", claimed]);
    const words = [`${load.sequences} running`, load.role, load.state].filter(Boolean).join(", ");
    return [words, [device, ...tier("host", load.held_host_pages, load.host_pages)]];
  }
  if (store) {
    const ram = tier("RAM", store.ram_bytes, store.ram_capacity_bytes);
    return ["", [...ram, ...tier("disk", store.disk_bytes, store.disk_capacity_bytes)]];
  }
  if (scale)
    return [
      `${scale.serving} serving, target ${scale.wanted} in ${scale.min}-${scale.max}`,
      [],
      scale.failure,
    ];
  return ["", [], upstreams?.absent.map(({ url, reason }) => `${url}: ${reason}`).join("; ")];
}

function drawNode(node) {
  const actors = node.actors.map((actor) => {
    const [words, gauges, warning] = describe(actor);
    const name = actor.name.slice(actor.name.indexOf("/") + 1);
    const note = element("small", "", words);
    return element("div", "actor", `${name} `, note, ...gauges, element("div", "warning", warning ?? ""));
  });
  const title = element("h3", "", `${node.name} `, element("small", "", `${node.state} ${node.address}`));
  return element("div", `node ${node.state}`, title, ...actors);
}

/** Lines of `[class, label, values]` over the last five minutes. A step with no value leaves a gap. */
function plot(lines, top, format) {
  const [width, height, left, base] = [400, 150, 50, 130];
  const y = (value) => base - (base - 10) * (value / top);
  const grid = [0, top / 2, top].flatMap((value) => [
    shape("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
    shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const paths = lines.map(([tone, , values]) => {
    const steps = values.map((value, index) => {
      if (value === null) return "";
      const x = left + ((width - left - 2) * index) / (values.length - 1);
      return (values[index - 1] ?? null) === null ? `M${x - 5} ${y(value)}H${x}` : `L${x} ${y(value)}`;
    });
    return shape("path", { class: tone, d: steps.join("") });
  });
  const ends = [
    shape("text", { x: left, y: height - 4 }, "5 minutes ago"),
    shape("text", { x: width, y: height - 4, "text-anchor": "end" }, "now"),
  ];
  const keys = lines.map(([tone, label]) => element("span", `key ${tone}`, label));
  return [
    shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" }, ...grid, ...paths, ...ends),
    ...keys,
  ];
}

function drawPlots(overview) {
  const over = (figure) => overview.series.map((step) => (promptTokens(step) > 0 ? figure(step) : null));
  const tiers = Object.entries(overview.cached)
    .filter(([, tokens]) => tokens > 0)
    .map(([name, tokens]) => `${name} ${count(tokens)}`);
  show("reuse", plot([["cached", tiers.join(", ") || "none", over(reuse)]], 1, percent));

  const p90 = over((step) => step.first_token_s.p90);
  const max = Math.max(...p90, 0.01);
  const decade = 10 ** Math.floor(Math.log10(max));
  const top = decade * [1, 2, 4, 10].find((step) => step * decade >= max);
  const p50 = over((step) => step.first_token_s.p50);
  const lines = [
    ["computed", "p90", p90],
    ["busy", "p50", p50],
  ];
  show("latency", plot(lines, top, seconds));
}

function nameOf({ name, tenant, class: callClass }) {
  const label = element("div", "name", `${name} `, element("small", "", `${tenant} ${callClass}`));
  label.title = name;
  return label;
}

function drawFlow(flow) {
  return element(
    "div",
    "flow",
    nameOf(flow),
    track(["busy", flow.share]),
    element("span", "", percent(flow.share)),
  );
}

function drawSession(session, currency) {
  const longest = Math.max(...session.turns.map(promptTokens), 1);
  const part = (tone, tokens) => {
    const block = element("div", tone);
    block.style.height = `${(100 * tokens) / longest}%`;
    return block;
  };
  const bars = session.turns.map((turn) => {
    const computed = part(turn.miss ? "missed" : "computed", turn.computed_tokens);
    const bar = element("div", "turn", computed, part("cached", turn.cached_tokens));
    bar.title = `${turn.call}: ${turn.cached_tokens} cached, ${turn.computed_tokens} computed, ${turn.miss ?? turn.status}`;
    return bar;
  });
  const first = session.calls - session.turns.length + 1;
  const misses = session.turns.flatMap((turn, index) =>
    turn.miss ? [`turn ${first + index}: ${turn.miss}`] : [],
  );
  const price = session.money === undefined ? "" : `, ${rounded(session.money)} ${currency}`;
  const cost = `${session.calls} calls, ${percent(reuse(session))} cached, ${seconds(session.device_s)}${price}`;
  return element(
    "div",
    "session",
    element("div", "", nameOf(session), element("small", "", cost)),
    element("div", "turns", ...bars),
    element("small", "warning", misses.join(", ")),
  );
}

function draw({ nodes, models, overview }) {
  const calls = (state) => sum(models.flatMap((model) => Object.values(model[state])));
  const totals = {
    Running: calls("running"),
    Queued: calls("queued"),
    "Calls per minute": count((60 * overview.calls) / overview.span_s),
    Failed: overview.failed_calls,
    "Cache hit rate": percent(reuse(overview)),
    "TTFT, p90": seconds(overview.first_token_s.p90),
    "Inter-token latency, p50": seconds(overview.token_gap_s.p50),
  };
  const figure = ([label, value]) => element("div", "", element("dt", "", label), element("dd", "", value));
  show("totals", Object.entries(totals).map(figure));
  show("nodes", nodes.map(drawNode));
  drawPlots(overview);
  const otherwise = overview.flows
    ? "No recent calls."
    : "With tenants, this needs the address from `reprise status --link`.";
  show("flows", (overview.flows ?? []).map(drawFlow), otherwise);
  const sessions = (overview.sessions ?? []).map((session) => drawSession(session, overview.currency));
  show("sessions", sessions, otherwise);
}

async function refresh() {
  const notice = document.getElementById("notice");
  // The key is in the URL's fragment, which the browser never sends, so no proxy logs it.
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  try {
    const response = await fetch("admin/status", { headers: key ? { Authorization: `Bearer ${key}` } : {} });
    const body = await response.json();
    if (response.ok) draw(body);
    const refusal =
      response.status === 403 ? "Open the address from `reprise status --link`." : body.error?.message;
    notice.textContent = refusal ?? "";
  } catch (error) {
    notice.textContent = `The gateway does not answer: ${error.message}`;
  }
  setTimeout(refresh, REFRESH_MS);
}

refresh();
