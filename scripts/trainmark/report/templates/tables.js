// Sorting and filtering. The page reads well without them, as it must in a mail program.
for (const table of document.querySelectorAll("table.data")) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  if (rows.length < 2) continue;

  const filter = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter rows" });
  filter.setAttribute("aria-label", "Filter rows");
  filter.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/[\s,]+/);
    for (const row of rows) {
      const text = `${row.cells[0].textContent} ${row.cells[1].textContent}`.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
  table.parentElement.before(filter);
  table.parentElement.classList.toggle("long", rows.length > 30);

  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = Object.assign(document.createElement("button"), { textContent: heading.textContent });
    heading.replaceChildren(button);
    button.addEventListener("click", () => {
      const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      body.append(...[...rows].sort((a, b) => order(a.cells[column], b.cells[column], direction)));
    });
  });
}

function order(a, b, direction) {
  if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent; // gaps go last either way
  if (a.dataset.value && b.dataset.value) return direction * (parseFloat(a.dataset.value) - parseFloat(b.dataset.value));
  return direction * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details:not(.reference, .reference *)")) details.open = true;
});
