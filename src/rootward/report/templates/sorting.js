{
  const table = document.getElementById("relations");
  const headings = [...table.tHead.rows[0].cells];
  for (const [column, heading] of headings.entries()) {
    heading.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const rows = [...table.tBodies[0].rows].sort((first, second) => {
        const [a, b] = [first.cells[column], second.cells[column]];
        if (column === 0) return sign * a.textContent.localeCompare(b.textContent);
        // An empty cell comes last either way.
        return !a.dataset.value - !b.dataset.value || sign * (a.dataset.value - b.dataset.value);
      });
      table.tBodies[0].append(...rows);
    });
  }
}
