// The page reads well without all this, as it must in a mail program.
async function unpack() {
  const text = atob(document.getElementById("data").getAttribute("href").split(",")[1]);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Whatever goes wrong below, the plain page comes back.
addEventListener("error", () => document.documentElement.matches(".ready") || document.documentElement.classList.remove("js"));

const { benchmarks: data, dialogs, ...shared } = await unpack();
const benchmarks = [...document.querySelectorAll(".benchmark")].map(
  (section, index) => new Benchmark(section, data[index], { ...shared, benchmark: data[index].name, choosePlots }),
);
const tables = [...document.querySelectorAll("table.sortable")].map((table) => new Table(table, `${table.id}-`));
const dialog = new ResultDialog(document.querySelector("dialog"), data, dialogs);

const plotWatchers = data.map(({ name, charts }) => watcher(charts.map((chart) => plotsKey(name, chart))));
const withOtherPlots = () => benchmarks.filter((_, index) => plotWatchers[index]());

function choosePlots(choices) {
  address.choose(choices);
  for (const benchmark of withOtherPlots()) benchmark.drawCharts();
}

// Brings the page to what the address says: when it opens, on Back and Forward, and after a link to a heading.
function followAddress() {
  address.read();
  for (const each of [...tables, ...benchmarks]) each.follow();
  const changed = withOtherPlots();
  if (document.documentElement.matches(".ready")) changed.forEach((benchmark) => benchmark.drawCharts());
  const heading = document.getElementById(address.heading);
  document.querySelector(".target")?.classList.remove("target");
  heading?.classList.add("target");
  for (let folded = heading; (folded = folded?.parentElement.closest("details")); ) folded.open = true;
  const place = heading ?? [...benchmarks, ...tables].map((each) => each.chosenPlace).find(Boolean);
  const visited = history.state; // it is null for an address that is new to this tab
  if (heading || !visited) place?.scrollIntoView();
  scrollPageTo(visited?.scrollY ?? scrollY);
  dialog.follow();
}

// A click anywhere in a row counts for the link that names the row, unless the reader is selecting text.
function clickedLink({ target }) {
  const row = getSelection().isCollapsed ? target.closest(":is(.data, .sortable) tbody tr") : null;
  return target.closest("a") ?? row?.querySelector(".name a");
}

// A link within the page keeps the reader's choices.
addEventListener("click", (event) => {
  const href = clickedLink(event)?.getAttribute("href");
  if (!href?.startsWith("#") || event.ctrlKey || event.metaKey) return;
  if (href.startsWith("#cell=")) {
    event.preventDefault();
    dialog.open(new URLSearchParams(href.slice(1)).get("cell"));
  } else if (!href.includes("=")) {
    event.preventDefault();
    address.rememberScroll();
    address.choices.delete("cell");
    location.hash = address.withHeading(href.slice(1));
    document.getElementById(address.heading)?.scrollIntoView(); // also if the address was this one already
  }
});
addEventListener("popstate", followAddress);
addEventListener("scrollend", () => address.rememberScroll());

let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) benchmarks.forEach((benchmark) => benchmark.resize());
  drawnWidth = innerWidth;
});
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details:not(.reference, .reference *)")) details.open = true;
});

history.scrollRestoration = "manual"; // the browser would restore it before the plots are drawn
followAddress();
document.documentElement.classList.add("ready");
