// Turns mouse, wheel and fingers on a canvas into `point(x, y)`, `leave()`, `move(x, y)` and `zoom(factor, x, y)`.
function listenToGestures(canvas, { point, leave, move, zoom }) {
  const held = new Map();
  const placeOf = ({ clientX, clientY }) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  const grip = () => {
    const [first, second = first] = held.values();
    const span = Math.hypot(first[0] - second[0], first[1] - second[1]);
    return { x: (first[0] + second[0]) / 2, y: (first[1] + second[1]) / 2, span };
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    held.set(event.pointerId, placeOf(event));
    point(...placeOf(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    if (held.has(event.pointerId)) {
      const before = grip();
      held.set(event.pointerId, placeOf(event));
      const after = grip();
      move(after.x - before.x, after.y - before.y);
      if (before.span && after.span) zoom(after.span / before.span, after.x, after.y);
    }
    point(...placeOf(event));
  });
  for (const type of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(type, (event) => held.delete(event.pointerId));
  }
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && leave());
  canvas.addEventListener("dblclick", (event) => zoom(event.shiftKey ? 0.4 : 2.5, ...placeOf(event)));
  // A pinch must not be taken for the start of a scroll.
  canvas.addEventListener("touchmove", (event) => event.touches.length > 1 && event.cancelable && event.preventDefault());
  // The plain wheel is left to scroll the page. A touchpad's pinch arrives as Ctrl and small turns.
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const turn = event.deltaY * (event.deltaMode ? 30 : 1);
    zoom(Math.exp(-0.01 * Math.min(Math.max(turn, -40), 40)), ...placeOf(event));
  });
}
