// A column sorts by number if every cell starts with one. Cells without a value stay last in both directions.
const isMissing = (text) => ["", "-", "?", "n/a"].includes(text);
const numberIn = (text) => parseFloat(text.replaceAll(",", ""));

for (const table of document.querySelectorAll("table")) {
  const headings = [...table.tHead.rows[0].cells], body = table.tBodies[0], rows = [...body.rows];
  if (rows.length < 2) continue;
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const text = (row) => row.cells[column].textContent.trim();
      const filled = rows.filter((row) => !isMissing(text(row)));
      const order = filled.every((row) => !isNaN(numberIn(text(row))))
        ? (a, b) => numberIn(a) - numberIn(b)
        : new Intl.Collator("en", { numeric: true }).compare;
      filled.sort((a, b) => sign * order(text(a), text(b)));
      body.append(...filled, ...rows.filter((row) => isMissing(text(row))));
    });
  });
}
