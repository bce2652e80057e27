// Sorting and filtering the worklist. Only the first rows are laid out, so that thousands stay quick.
{
  const [table, search, filter, more, count] = ["worklist", "search", "filter", "more", "count"].map((id) =>
    document.getElementById(id),
  );
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const headers = [...table.querySelectorAll("th[data-sort]")];
  const batch = Number(table.dataset.batch);
  const byName = new Intl.Collator(undefined, { numeric: true });
  const store = (key, value) => {
    try {
      sessionStorage.setItem(key, JSON.stringify(value));
    } catch {
      // Storage may be switched off.
    }
  };
  let [sorted, kept, shown] = [rows, rows, batch];

  const layOut = () => {
    kept.forEach((row, at) => row.classList.toggle("later", at >= shown));
    more.hidden = kept.length <= shown;
    count.textContent = `${kept.length.toLocaleString()} of ${rows.length.toLocaleString()}`;
  };

  const update = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const matches = (row) => {
      row.searched ??= [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      return words.every((word) => row.searched.includes(word));
    };
    kept = sorted.filter((row) => (!filter.value || row.dataset.tags.split("|").includes(filter.value)) && matches(row));
    shown = batch;
    layOut();
    body.replaceChildren();
    for (const row of kept) body.append(row);
    // The slides' pages step through the list as it now stands.
    const pages = kept.map((row) => row.dataset.page).filter(Boolean);
    store(new URL(table.dataset.pages, location.href).href, pages);
  };

  const sortBy = (header, direction) => {
    for (const other of headers) other.ariaSort = other === header ? direction : null;
    const { sort: key } = header.dataset;
    const values = new Map(rows.map((row) => [row, key === "name" ? row.dataset.name : Number(row.dataset[key])]));
    const compare = key === "name" ? byName.compare : (first, second) => first - second;
    const sign = direction === "ascending" ? 1 : -1;
    sorted = [...rows].sort((first, second) => sign * compare(values.get(first), values.get(second)));
    update();
  };

  for (const header of headers) {
    header.querySelector("button").addEventListener("click", () => {
      sortBy(header, { ascending: "descending", descending: "ascending" }[header.ariaSort] ?? header.dataset.first);
    });
  }
  search.addEventListener("input", update);
  filter.addEventListener("change", update);
  more.addEventListener("click", () => {
    shown += batch;
    layOut();
  });
  addEventListener("pageshow", update); // by then the browser has restored the controls
}
