// The result behind a point of a plot, where that is none of the report's cells: an earlier night, or a forecast.
// It is a `Detail` of charts.py. Nothing comes back if the benchmark has none with this id.
function resultOfPoint(benchmark, id) {
  const chart = benchmark.charts.find(({ details }) => details && Object.hasOwn(details, id));
  if (!chart) return null;
  const [title, facts, links] = chart.details[id];
  const body = [
    element("dl", {}, facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)])),
    element("p", { class: "neighbours" }, links.map(([text, other]) => element("a", { href: cellAddress(benchmark.name, other) }, text))),
  ];
  return { title, body };
}
