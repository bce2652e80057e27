// The report's lines go to the clipboard.
{
  const buttons = [...document.querySelectorAll("[data-copy]")];
  const outcome = document.getElementById("copied");
  const copy = async (text) => {
    try {
      await navigator.clipboard.writeText(text);
      outcome.textContent = "Copied.";
    } catch {
      outcome.textContent = "The browser allows no copying here. Select the text and copy it.";
    }
  };
  for (const button of buttons) button.addEventListener("click", () => copy(button.dataset.copy));
  const all = buttons.map((button) => button.dataset.copy).join("\n");
  document.getElementById("copy-all")?.addEventListener("click", () => copy(all));
}
