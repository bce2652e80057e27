// A card's picture fills the window. Arrows step through the page's pictures, and Esc closes.
{
  const dialog = document.getElementById("enlarged");
  const buttons = [...document.querySelectorAll(".pictures button")];
  let shown = 0;

  const show = (index) => {
    shown = (index + buttons.length) % buttons.length;
    const { src, alt } = buttons[shown].querySelector("img");
    Object.assign(dialog.querySelector("img"), { src, alt });
    dialog.querySelector("output").textContent = `${buttons[shown].closest(".card").dataset.title} ${alt}.`;
    if (!dialog.open) dialog.showModal();
  };

  buttons.forEach((button, index) => button.addEventListener("click", () => show(index)));
  for (const button of dialog.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => show(shown + Number(button.dataset.step)));
  }
  dialog.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) show(shown + step);
  });
  dialog.addEventListener("click", (event) => event.target.matches("dialog, img") && dialog.close());
  dialog.addEventListener("close", () => buttons[shown].focus());
}
