// Shows the result that the address names: a current cell, or a Dialog of dialogs.py.
class ResultDialog {
  constructor(dialog, benchmarks, others) {
    Object.assign(this, { dialog, benchmarks, others });
    dialog.addEventListener("cancel", () => this.open(null));
    dialog.addEventListener("submit", () => this.open(null));
    dialog.addEventListener("close", () => dialog.open || this.open(null)); // as by a phone's gesture
    dialog.addEventListener("click", (event) => {
      const { left, right, top, bottom } = dialog.getBoundingClientRect();
      const isInside = left <= event.x && event.x <= right && top <= event.y && event.y <= bottom;
      if (event.target === dialog && !isInside) this.open(null);
    });
  }

  // The key null closes it.
  open(key) {
    if (key === address.get("cell")) return;
    address.choose([["cell", key]]);
    this.follow();
  }

  follow() {
    const key = address.get("cell");
    if (key === null) return this.dialog.close();
    const { title, body } = this.cell(key) ?? this.other(key) ?? {
      title: "This report has no such cell",
      body: [`The address names ${key}. A cell gets a new id when its settings change.`],
    };
    this.dialog.querySelector("h2").textContent = title;
    this.dialog.querySelector("div").replaceChildren(...body);
    if (!this.dialog.open) this.dialog.showModal();
    this.dialog.scrollTop = 0;
  }

  cell(key) {
    for (const { name, cells, labels, details } of this.benchmarks) {
      const index = cells.findIndex((cell) => `${name}/${cell}` === key);
      if (index < 0) continue;
      const holder = element("div");
      holder.innerHTML = details[index]; // escaped when the report was written
      return { title: `${name}: ${labels[index]}`, body: [...holder.childNodes] };
    }
  }

  other(key) {
    const found = this.others.find(([own]) => own === key);
    if (!found) return;
    const [, title, status, paragraphs, rows, header, cell] = found;
    const line = ([name, ...texts]) => element("tr", {}, element("th", { scope: "row" }, name), texts.map((text) => element("td", {}, text)));
    const head = header.length > 0 && element("thead", {}, element("tr", {}, header.map((text) => element("th", {}, text))));
    const current = this.cell(cell);
    const body = [
      status && element("p", { class: `status ${status.replaceAll(" ", "-")}` }, status),
      ...paragraphs.map((text) => element("p", {}, text)),
      rows.length > 0 && element("table", { class: "facts" }, head, element("tbody", {}, rows.map(line))),
      current && element("p", {}, "The cell's current runs and settings: ", element("a", { href: dialogAddress(cell) }, current.title)),
    ];
    return { title, body: body.filter(Boolean) };
  }
}
