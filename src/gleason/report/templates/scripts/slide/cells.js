// What the model made of each cell: in words, and as a picture of the probability of cancer.
const LEAST_TINTED = 20; // percent

// Red, green, blue and opacity, for a strength from 0 to 1.
const heatOf = (strength) => [0, 225 - 205 * strength, 255 - 95 * strength, 255 * Math.min(2.5 * strength, 1)];

class Cells {
  constructor(slide) {
    const bytesOf = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    this.slide = slide;
    this.listed = new Uint32Array(bytesOf(slide.cells).buffer);
    this.states = bytesOf(slide.stateOfCells);
    this.percents = bytesOf(slide.percents);
  }

  #percentsOf(index) {
    const count = this.slide.classes.length;
    return this.percents.subarray(index * count, (index + 1) * count);
  }

  describe({ row, column }) {
    const { columns, classes, states } = this.slide;
    const inside = row >= 0 && column >= 0 && column < columns;
    const index = inside ? this.listed.indexOf(Math.floor(row) * columns + Math.floor(column)) : -1;
    if (index < 0) return "Background.";
    const { text, graded } = states[this.states[index]];
    const chances = [...this.#percentsOf(index)].map((percent, at) => `${classes[at]} ${percent}%`);
    return graded ? `${text} Probabilities: ${chances.join(", ")}.` : text;
  }

  // One pixel for each cell.
  get heat() {
    return (this.heatCanvas ??= this.#drawHeat());
  }

  #drawHeat() {
    const { rows, columns, states } = this.slide;
    const pixels = new ImageData(columns, rows);
    this.listed.forEach((cell, index) => {
      const strength = (100 - this.#percentsOf(index)[0] - LEAST_TINTED) / (100 - LEAST_TINTED);
      if (strength < 0 || !states[this.states[index]].graded) return;
      pixels.data.set(heatOf(strength), 4 * cell);
    });
    const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas;
  }
}
