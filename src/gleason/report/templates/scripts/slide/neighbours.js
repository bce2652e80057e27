// Links to the previous and the next slide. The page names no other slide: it learns of them from the list as the
// user last sorted and filtered it, or else from the script in its folder. Without either it has no such links.
{
  const own = decodeURIComponent(location.pathname.split("/").pop());
  const folder = new URL(".", location.href).href;
  let chosen = [];
  try {
    chosen = JSON.parse(sessionStorage.getItem(folder)) ?? [];
  } catch {
    // Storage may be switched off.
  }
  const written = new Set(window.slidePages);
  const pages = chosen.includes(own) && chosen.every((page) => written.has(page)) ? chosen : [...written];
  const at = pages.indexOf(own);
  if (at >= 0) {
    document.getElementById("position").textContent = `${at + 1} of ${pages.length}`;
    for (const [id, page] of [["previous-slide", pages[at - 1]], ["next-slide", pages[at + 1]]]) {
      if (page) Object.assign(document.getElementById(id), { href: encodeURIComponent(page), hidden: false });
    }
  }
}
