const MARKERS = ["M-3.5,0a3.5,3.5 0 1,0 7,0a3.5,3.5 0 1,0-7,0", "M-3,-3h6v6h-6z", "M0,-4.5l4.5,4.5l-4.5,4.5l-4.5,-4.5z", "M0,-4.5l4.2,7.5h-8.4z"];
const CROSS = "M-3,-3l6,6m0,-6l-6,6";
const MARGIN = { left: 44, right: 14, top: 8 };
const PLOT_HEIGHT = 170;
const CHARACTER = 6.5;
// A panel is at least this wide, with its gap. charts.css says the same.
const PANEL_WIDTH = 307;

// Under this key, the address holds how many of a chart's panels are shown.
const plotsKey = (benchmark, chart) => `${benchmark}:plots-${chart.name}`;

// Draws a LineChart of charts.py. Nothing comes back if none of its cells is chosen.
function lineChart(chart, view) {
  const chosen = chart.panels.map((panel) => chosenLines(panel, view)).filter(({ lines }) => lines.some(isMeasured));
  if (!chosen.length || (hasLines(chart.panels) && !hasLines(chosen))) return null;
  const panels = chosen.slice(0, Math.max(view.most.panels, Number(address.get(plotsKey(view.benchmark, chart))) || 0));
  const lines = panels.flatMap((panel) => panel.lines);
  const labels = distinct(lines.filter((line) => line.style === "measured").map((line) => line.label));
  const isNamed = labels.length <= view.most.legend;
  for (const line of lines.filter((each) => each.style === "measured")) {
    const number = labels.indexOf(line.label);
    line.marker = MARKERS[isNamed ? number % MARKERS.length : 0];
    line.shift = isNamed && chart.ticks.length ? (number - (labels.length - 1) / 2) * Math.min(4, 14 / labels.length) : 0;
    if (line.colour === view.neutral && isNamed) line.colour = view.palette[number]; // now few enough for colours
  }
  const isCrowded = lines.filter((line) => line.style === "measured").length > Math.max(view.most.withPoints, panels.length);
  const columns = Math.max(1, Math.min(panels.length, Math.floor((view.width + 19) / PANEL_WIDTH)));
  const width = (view.width + 19) / columns - 19;
  const drawn = panels.map((panel) =>
    element("div", {}, panel.title && element("h4", {}, panel.title), panelPicture(chart, panel, chart.shares_y ? lines : panel.lines, width, { ...view, isCrowded })),
  );
  const named = grouped(lines.filter((line) => line.label && (isNamed || line.style !== "measured")), (line) => line.label);
  const legend = [...named.values()].map(([line]) => line).sort((a, b) => (a.style !== "measured") - (b.style !== "measured"));
  const notes = [
    lines.some((line) => line.points.some((point) => point.hasFailed)) && "A red ring marks a failed check.",
    panels.some((panel) => panel.has_log_y) && "The vertical axis is logarithmic, except for efficiency.",
    isCrowded && "Choose fewer cells for points, intervals and names.",
    !isNamed && !isCrowded && `With ${labels.length} kinds of line there is no legend. Point at one for its name, or choose fewer.`,
  ];
  const showMore = () => view.choosePlots([[plotsKey(view.benchmark, chart), panels.length + view.most.panels]]);
  const more = chosen.length > panels.length && element(
    "p", { class: "soft" }, `These are ${panels.length} of ${counted(chosen.length, "plot")}. `, element("button", { click: showMore }, "Show more plots"),
  );
  const body = element("div", {}, element("div", { class: "legend" }, legend.map(legendEntry)), element("div", { class: "panels" }, drawn), more);
  return { body, notes };
}

const isMeasured = (line) => line.points.some((point) => point.cell) && line.style !== "forecast";

// Single points, as when one count of workers is chosen, say less than the bars do. Against a bound they say more.
const hasLines = (panels) => panels.some((panel) => panel.lines.some((line) => ["bound", "failed"].includes(line.style) || (line.style !== "guide" && line.points.length > 1)));

function chosenLines(panel, view) {
  const lines = panel.lines.map((line) => ({
    ...line,
    points: line.points
      .filter(([, , , , cell]) => !cell || view.isChosen(cell))
      .map(([x, y, low, high, cell, text, hasFailed, opens]) => ({ x, y, low, high, cell, text, hasFailed, opens })),
  }));
  return { ...panel, lines: lines.filter((line) => line.points.length) };
}

function legendEntry(line) {
  const sample = line.style === "span"
    ? shape("rect", { class: "band", x: -11, y: -5, width: 22, height: 10 })
    : shape("path", { class: lineClass(line), d: line.style === "failed" ? CROSS : "M-11,0h22" });
  const style = `color: ${(line.style === "measured" && line.colour) || "inherit"}`;
  const marker = line.marker && shape("path", { class: "marker", d: line.marker });
  return element("span", {}, shape("svg", { width: 22, height: 10, viewBox: "-11 -5 22 10", style }, sample, marker), line.label);
}

// The page has other uses for two of the styles' names.
const CLASSES = { plain: "plain-line", failed: "cross" };
const lineClass = (line) => `line ${CLASSES[line.style] ?? line.style}`;

function scale([low, high], [start, end], isLog) {
  const warp = isLog ? Math.log : (value) => value;
  const span = warp(high) - warp(low);
  return (value) => {
    const share = span ? (warp(Math.min(Math.max(value, low), high)) - warp(low)) / span : 0.5;
    return +(start + share * (end - start)).toFixed(1);
  };
}

// One wild interval must not flatten all lines. It runs off the top instead.
function verticalAxis(points, isLog) {
  const [low, high] = extent(points.map((point) => point.y));
  const [, farthest] = extent(points.map((point) => point.high ?? point.y));
  const top = 1.05 * Math.min(farthest, 1.6 * high);
  if (!isLog) {
    const range = [Math.min(0, 1.05 * low), Math.max(top, 0) || (low ? 0 : 1)];
    return { range, ticks: roundTicks(...range, 5) };
  }
  const range = [low / 1.2, 1.1 * top];
  const decades = Math.log10(range[1] / range[0]);
  const powers = Array.from({ length: Math.ceil(decades) + 1 }, (_, step) => 10 ** (Math.floor(Math.log10(range[0])) + step));
  const ticks = powers.flatMap((power) => (decades > 2.5 ? [1] : [1, 2, 5]).map((factor) => factor * power));
  return { range, ticks: decades < 0.7 ? roundTicks(...range, 4) : ticks.filter((tick) => range[0] <= tick && tick <= range[1]) };
}

// As `fitted_range` in charts.py.
function fittedAxis(points) {
  const [low, high] = extent(points.map((point) => point.y));
  const margin = Math.max(0.3 * (high - low), 0.05 * Math.max(Math.abs(low), Math.abs(high))) || 1;
  const range = [low >= 0 ? Math.max(low - margin, 0) : low - margin, high + margin];
  return { range, ticks: roundTicks(...range, 6) };
}

function panelPicture(chart, panel, linesOfItsAxis, width, view) {
  const values = linesOfItsAxis.filter((line) => line.style !== "failed").flatMap((line) => line.points);
  const vertical = panel.starts_at_zero ? verticalAxis(values, panel.has_log_y) : fittedAxis(values);
  const given = panel.ticks.length ? panel.ticks : chart.ticks;
  const range = extent(given.length ? given.map(([x]) => x) : [0, ...panel.lines.flatMap((line) => line.points.map((point) => point.x))]);
  const bottom = MARGIN.top + PLOT_HEIGHT;
  const x = scale(range, [MARGIN.left + 14, width - MARGIN.right - 14], chart.has_log_x);
  const y = scale(vertical.range, [bottom, MARGIN.top], panel.has_log_y);
  const ticks = fittingTicks(given.length ? given : roundTicks(...range, width / 90).map((tick, _, all) => [tick, tickText(tick, all)]), x, width);
  const columnWidth = panel.ticks.length ? (x(range[1]) - x(range[0])) / (panel.ticks.length - 1) : 0;
  const tickLines = Math.max(1, ...ticks.map(({ lines }) => lines.length));
  const isInCrowd = (line) => view.isCrowded && line.style === "measured";
  const height = bottom + 8 + 13 * tickLines + (chart.x_label ? 15 : 0);
  return shape(
    "svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": `${chart.title} ${panel.title}` },
    vertical.ticks.flatMap((tick) => [
      shape("path", { class: "grid", d: `M${MARGIN.left},${y(tick)}H${width - MARGIN.right}` }),
      shape("text", { x: MARGIN.left - 6, y: y(tick) + 4, "text-anchor": "end" }, tickText(tick, vertical.ticks)),
    ]),
    ticks.flatMap(({ middle, lines }) => lines.map((text, line) => shape("text", { x: middle, y: bottom + 16 + 13 * line, "text-anchor": "middle" }, text))),
    shape("text", { x: (MARGIN.left + width - MARGIN.right) / 2, y: height - 3, "text-anchor": "middle" }, chart.x_label),
    view.isCrowded && crowdPicture(panel.lines.filter(isInCrowd), x, y),
    panel.lines.filter((line) => !isInCrowd(line)).map((line) => linePicture(line, (value) => x(value) + (line.shift ?? 0), y, bottom, { ...view, columnWidth })),
  );
}

// One path for each colour, and one for the rings. A step of no length makes a lone point a dot.
function crowdPicture(lines, x, y) {
  const through = ({ points }) => `M${points.map((point) => `${x(point.x)},${y(point.y)}`).join("L")}h0`;
  const failed = lines.flatMap(({ points }) => points.filter((point) => point.hasFailed));
  const rings = distinct(failed.map((point) => `M${Math.round(x(point.x)) - 4},${Math.round(y(point.y))}a4,4 0 1,0 8,0a4,4 0 1,0-8,0`));
  const paths = [...grouped(lines, (line) => line.colour)].map(([colour, alike]) =>
    shape("path", { class: "line", style: `color: ${colour}; stroke-width: 1; stroke-linecap: round`, d: alike.map(through).join("") }),
  );
  return [...paths, shape("path", { class: "ring", d: rings.join("") })];
}

// From the last backwards, those that do not touch.
function fittingTicks(ticks, x, width) {
  const kept = [];
  let free = Infinity;
  for (const [value, text] of [...ticks].reverse()) {
    const lines = text.split("\n").flatMap((line) => line.match(/\S.{0,17}(?=\s|$)|\S{1,18}/g) ?? []);
    const half = (CHARACTER * Math.max(...lines.map((line) => line.length))) / 2;
    const middle = Math.max(half, Math.min(x(value), width - half));
    if (middle + half > free) continue;
    kept.push({ middle, lines });
    free = middle - half - CHARACTER;
  }
  return kept;
}

function linePicture(line, x, y, bottom, view) {
  const { points } = line;
  const through = (pairs) => `M${pairs.map(([a, b]) => `${x(a)},${y(b)}`).join("L")}`;
  const group = shape("g", { style: `color: ${line.colour || "inherit"}` });
  const [start, end] = [x(points[0].x), x(points.at(-1).x)];
  if (line.style === "span") return filled(group, {}, [shape("rect", { class: "band", x: start, y: MARGIN.top, width: end - start, height: bottom - MARGIN.top })]);
  if (line.style === "failed") {
    const cross = (point) => shape("path", { class: lineClass(line), d: CROSS, transform: `translate(${x(point.x)},${bottom - 6})` });
    return filled(group, {}, points.map((point) => pointLink(point, x, bottom - 6, view, cross(point))));
  }
  const d = line.style === "bound" ? `M${start - 14},${y(points[0].y)}H${end + 14}` : through(points.map((point) => [point.x, point.y]));
  group.append(shape("path", { class: lineClass(line), d }, shape("title", {}, line.label)));
  if (line.style === "forecast") {
    const outline = [...points.map((point) => [point.x, point.low]), ...points.map((point) => [point.x, point.high]).reverse()];
    group.prepend(shape("path", { class: "band", d: through(outline) }));
  }
  const marked = { measured: points, forecast: points.slice(1) }[line.style] ?? [];
  const intervals = marked.filter((point) => line.style === "measured" && point.low !== null);
  group.append(shape("path", { class: "line", style: "stroke-width: 1", d: intervals.map((p) => through([[p.x, p.low], [p.x, p.high]])).join("") }));
  for (const point of marked) {
    const transform = `translate(${x(point.x)},${y(point.y)}) scale(${marked.length > 20 ? 0.5 : 0.9})`;
    const marker = shape("path", { class: line.marker ? "marker" : "marker hollow", d: line.marker ?? MARKERS[0], transform });
    group.append(pointLink(point, x, y(point.y), view, marker, point.hasFailed && shape("circle", { class: "ring", r: 6.5, transform })));
  }
  return group;
}

// The results of a history may be closer together than their marks are wide. Each takes the clicks of its own column.
function pointLink(point, x, middle, view, ...marks) {
  const width = Math.min(24, view.columnWidth);
  const column = width > 0 && shape("rect", { class: "column", x: x(point.x) - width / 2, y: middle - 14, width, height: 28 });
  const attributes = { href: view.addressOf(point.opens || point.cell), tabindex: -1, class: column ? "by-column" : "" };
  return shape("a", attributes, shape("title", {}, point.text), marks, column);
}
