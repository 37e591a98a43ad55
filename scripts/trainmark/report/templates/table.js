const PAGE_ROWS = 100;

// Sorts by a click on a heading, and holds back the rows of a `data` table beyond the first page.
// Its choices are in the address, under keys that start with `prefix`.
class Table {
  isChosen = () => true;

  constructor(table, prefix) {
    this.table = table;
    this.box = table.parentElement;
    this.keys = { sort: `${prefix}sort`, order: `${prefix}order`, length: `${prefix}length` };
    this.orderHasChanged = watcher([this.keys.sort, this.keys.order]);
    this.lengthHasChanged = watcher([this.keys.length]);
    this.unsorted = this.rows = [...table.tBodies[0].rows];
    this.headings = [...table.tHead.rows[0].cells];
    // An axis may be called like one of our own columns.
    const texts = this.headings.map((heading) => heading.firstChild?.textContent ?? "");
    this.names = texts.map((text, column) => (texts.indexOf(text) < column ? `${text} ${column}` : text));
    this.more = element("button", { class: "more", click: () => this.choose([[this.keys.length, "all"]]) });
    this.box.after(this.more);
    table.tBodies[0].replaceChildren(); // or the first plot's width would wait for the layout of all rows
    table.classList.add("paged");
    this.headings.forEach((heading, column) => {
      heading.replaceChildren(element("button", { click: () => this.sortBy(column) }, [...heading.childNodes]));
    });
    addEventListener("beforeprint", () => this.draw(Infinity));
  }

  get chosen() {
    return this.rows.filter(this.isChosen);
  }

  // Where a page should start whose address has a choice about this table.
  get chosenPlace() {
    return Object.values(this.keys).some((key) => address.get(key) !== null) && this.box;
  }

  choose(choices) {
    address.choose(choices);
    this.follow();
  }

  // `isChosen` is given if the filter has changed.
  follow(isChosen) {
    const [isReordered, isResized] = [this.orderHasChanged(), this.lengthHasChanged()];
    this.isChosen = isChosen ?? this.isChosen;
    if (isReordered) this.sort();
    if (isChosen || isReordered || isResized) this.draw();
    if (isChosen || isReordered) this.box.scrollTop = 0;
  }

  draw(most = this.table.matches(".data") && address.get(this.keys.length) !== "all" ? PAGE_ROWS : Infinity) {
    const chosen = this.chosen;
    this.table.tBodies[0].replaceChildren(...chosen.slice(0, most));
    this.more.textContent = `Show all ${counted(chosen.length, "row")}`;
    this.more.hidden = chosen.length <= most || this.box.hidden;
    this.pinAxes();
  }

  // The columns that name a row stay in view, unless they would fill it.
  pinAxes() {
    const widths = this.headings.filter((each) => each.matches(".axis")).map((each) => each.offsetWidth);
    const starts = widths.map((_, column) => widths.slice(0, column).reduce((a, b) => a + b, 0));
    const fits = starts.at(-1) + widths.at(-1) < 0.6 * this.table.parentElement.clientWidth;
    for (const row of this.table.rows) {
      starts.forEach((start, column) => (row.cells[1 + column].style.left = fits ? `${start}px` : ""));
    }
  }

  sortBy(column) {
    const isAscending = this.headings[column].getAttribute("aria-sort") === "ascending";
    this.choose([[this.keys.sort, this.names[column]], [this.keys.order, isAscending ? "descending" : null], [this.keys.length, null]]);
    this.box.scrollIntoView({ block: "nearest" }); // the heading may have been the only row on the screen
  }

  sort() {
    const column = this.names.indexOf(address.get(this.keys.sort));
    const direction = address.get(this.keys.order) === "descending" ? -1 : 1;
    this.headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    this.rows = [...this.unsorted];
    if (column < 0) return;
    this.headings[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const keys = new Map(this.rows.map((row) => [row, sortKey(row.cells[column])]));
    this.rows.sort((a, b) => order(keys.get(a), keys.get(b), direction));
  }
}

const naturally = new Intl.Collator("en", { numeric: true }).compare;

function sortKey(cell) {
  const text = cell.textContent.trim();
  return { text, number: cell.dataset.value ? parseFloat(cell.dataset.value) : Number(text) };
}

function order(a, b, direction) {
  if (!a.text || !b.text) return !a.text - !b.text; // gaps go last either way
  return direction * (a.number - b.number || naturally(a.text, b.text));
}
