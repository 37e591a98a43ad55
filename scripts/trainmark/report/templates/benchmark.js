const NOT_OK = "not ok";
// With fewer pixels on the screen, a table or a plot is not what the reader is looking at.
const SEEN_HEIGHT = 100;

const topOf = (node) => node.getBoundingClientRect().top;

// One benchmark's controls, and the plots and tables that follow them.
class Benchmark {
  constructor(section, data, shared) {
    Object.assign(this, { section, data, shared });
    this.table = new Table(section.querySelector("table.data"), `${data.name}:`);
    this.plots = section.querySelector(".charts");
    this.bar = section.querySelector(".choice");
    this.forecasts = section.querySelector(".forecasts");
    this.forecastRows = [...section.querySelectorAll(".forecasts tbody tr")];
    this.pivot = element("div");
    this.count = element("p", { class: "count", role: "status" });
    this.filters = data.axes.map(([axis, values]) => this.filter(`${data.name}.${axis}`, inWords(axis), distinct(values), (index, value) => values[index] === value));
    const outcomes = distinct(data.outcomes);
    if (outcomes.length > 1) {
      const matches = (index, value) => (value === NOT_OK ? data.outcomes[index] !== "ok" : data.outcomes[index] === value);
      this.filters.push(this.filter(`${data.name}:status`, "status", outcomes.length > 2 ? [NOT_OK, ...outcomes] : outcomes, matches));
    }
    this.clear = element("button", { click: () => this.choose(this.filters.map(({ key }) => [key, null])) }, "Show all cells");
    if (this.filters.length) {
      this.bar.append(element("div", { class: "controls" }, this.filters.map(({ label }) => label), this.clear), this.count);
    }
    this.pivotMenus = this.makePivotMenus();
    this.printedCount = element("p", { class: "count" });
    const download = element("button", { click: () => this.download() }, "Download CSV");
    this.controls = element("div", { class: "controls" }, this.pivotMenus.map(({ label }) => label), download);
    this.table.box.before(this.controls, this.printedCount, this.pivot);
    this.filterHasChanged = watcher(this.filters.map(({ key }) => key));
    this.viewHasChanged = watcher(this.pivotMenus.map(({ key }) => key));
  }

  // An option's value is JSON, since an axis can have the empty text as a value.
  filter(key, name, values, matches) {
    const options = [["null", "all"], ...values.map((value) => [JSON.stringify(value), value || "none"])];
    return { key, name, matches, ...menu(name, options, (value) => this.choose([[key, JSON.parse(value)]])) };
  }

  makePivotMenus() {
    const axes = this.data.axes.map(([axis]) => [axis, inWords(axis)]);
    const metrics = this.table.headings.filter((each) => each.matches(".metric")).map((each) => [each.textContent, each.textContent]);
    if (axes.length < 2 || !metrics.length) return [];
    const menus = { view: [["list", "list"], ["pivot", "pivot table"]], rows: axes, columns: [...axes].reverse(), values: metrics };
    return Object.entries(menus).map(([name, options]) => {
      const key = `${this.data.name}:${name}`;
      return { key, ...menu(name, options, (value) => this.choose([[key, value]])) };
    });
  }

  // Where a page should start whose address has a choice about this benchmark.
  get chosenPlace() {
    const isUsed = (menus) => menus.some(({ key }) => address.get(key) !== null);
    return isUsed(this.pivotMenus) || this.table.chosenPlace ? this.controls : isUsed(this.filters) && this.section;
  }

  // What the reader was looking at stays where it is on the screen, although the plots change in height.
  choose(choices) {
    const isFilter = this.filters.some(({ key }) => key === choices[0][0]);
    const place = isFilter ? this.placeInView() : this.controls;
    const before = topOf(place);
    address.choose([...choices, [this.table.keys.length, null]]);
    this.follow();
    const same = place.isConnected ? place : [...this.plots.children].find((each) => each.dataset.name === place.dataset.name);
    // What began above the screen may now end there, so it starts again below the filters.
    const wanted = place === this.bar ? before : Math.max(same ? before : 0, this.coveredHeight);
    scrollPageTo(scrollY + topOf(same ?? this.plots) - wanted);
  }

  // The filters, unless they have followed the reader down the page. Then the table, or else a plot.
  placeInView() {
    if (!this.coveredHeight || topOf(this.bar) > 0) return this.bar;
    const table = this.table.box.hidden ? this.pivot : this.table.box;
    if (topOf(table) < innerHeight - SEEN_HEIGHT) return table;
    return [...this.plots.children].find((plot) => plot.getBoundingClientRect().bottom > this.coveredHeight + SEEN_HEIGHT) ?? table;
  }

  // How much of the screen the filters hide while they stick to its top.
  get coveredHeight() {
    return getComputedStyle(this.bar).position === "sticky" ? this.bar.offsetHeight : 0;
  }

  follow() {
    const [isRefiltered, isOtherView] = [this.filterHasChanged(), this.viewHasChanged()];
    if (isRefiltered) {
      this.drawFilters();
      this.drawCharts();
      this.filterForecasts();
    }
    if (isRefiltered || isOtherView) this.drawTables();
    else this.table.follow();
  }

  resize() {
    this.drawCharts();
    this.table.pinAxes();
  }

  drawFilters() {
    const active = this.filters.map((filter) => ({ ...filter, value: address.get(filter.key) })).filter(({ value }) => value !== null);
    for (const { key, select } of this.filters) {
      select.value = JSON.stringify(address.get(key));
      select.classList.toggle("chosen", address.get(key) !== null);
    }
    const isChosen = this.data.cells.map((_, index) => active.every(({ matches, value }) => matches(index, value)));
    this.cells = new Set(this.data.cells.filter((_, index) => isChosen[index]));
    const all = counted(this.data.cells.length, "cell");
    const terms = active.map(({ name, value }) => `${name} = ${value || "none"}`).join(", ");
    this.count.textContent = terms ? `${this.cells.size.toLocaleString("en")} of ${all}: ${terms}` : all;
    this.printedCount.textContent = terms && `Filtered to ${this.count.textContent}`;
    this.clear.hidden = !terms;
  }

  filterForecasts() {
    for (const row of this.forecastRows) row.hidden = !this.cells.has(row.dataset.cell);
    if (this.forecasts) this.forecasts.hidden = this.forecastRows.every((row) => row.hidden);
  }

  drawTables() {
    for (const { key, select } of this.pivotMenus) {
      select.selectedIndex = Math.max(0, [...select.options].findIndex((option) => option.value === address.get(key)));
    }
    const [view, rowAxis, columnAxis, heading] = this.pivotMenus.map(({ select }) => select.value);
    const isPivot = view === "pivot";
    for (const { label } of this.pivotMenus.slice(1)) label.hidden = !isPivot;
    this.table.box.hidden = isPivot;
    this.table.follow((row) => this.cells.has(this.data.cells[row.dataset.index]));
    const valueColumn = this.table.headings.findIndex((each) => each.matches(".metric") && each.textContent === heading);
    this.pivot.replaceChildren(...(isPivot ? pivotTable(this.data, this.table, { rowAxis, columnAxis, valueColumn }) : []));
  }

  drawCharts() {
    this.section.style.setProperty("--covered", `${this.coveredHeight}px`);
    const view = {
      ...this.shared,
      width: this.plots.clientWidth,
      isChosen: (cell) => this.cells.has(cell),
      addressOf: (cell) => cellAddress(this.data.name, cell),
    };
    const figures = this.data.charts.flatMap((chart) => {
      const drawn = chart.bars ? barChart(chart, view) : lineChart(chart, view);
      if (!drawn) return [];
      const caption = [chart.caption, ...drawn.notes].filter(Boolean).join(" ");
      return element("figure", { "data-name": chart.name }, element("h3", {}, chart.title), drawn.body, element("figcaption", {}, caption));
    });
    this.plots.replaceChildren(...figures);
  }

  download() {
    const { header, lines } = this.data.csv;
    // Without the mark at its start, Excel would not read it as UTF-8.
    const file = new Blob(["\ufeff", header, ...this.table.chosen.map((row) => lines[row.dataset.index])], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(file), download: `${this.data.name}.csv` }).click();
  }
}
