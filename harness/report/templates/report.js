for (const button of document.querySelectorAll(".ranking thead button")) {
  button.addEventListener("click", () => {
    const header = button.parentElement, table = header.closest("table");
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const text = (row) => row.cells[header.cellIndex].textContent.trim();
    const byText = header.classList.contains("text");
    const number = (row) => (text(row) === "" ? sign * Infinity : parseFloat(text(row)));
    const order = (a, b) => sign * (byText ? text(a).localeCompare(text(b)) : number(a) - number(b) || 0);
    for (const body of table.tBodies) body.append(...[...body.rows].sort(order));
  });
}
for (const box of document.querySelectorAll(".legend input")) {
  box.addEventListener("change", () => {
    for (const series of box.closest("section").querySelectorAll(`.charts [data-series="${box.value}"]`)) {
      series.classList.toggle("off", !box.checked);
    }
  });
}
