// The slide's pixels. The overview and the close-ups of places are in the page. Where the overview is coarser than
// the model's scale, the detail is in files beside the page, and only those in view are loaded.
const MAX_DETAIL_PIECES = 24; // of 16 MB each, once decoded

class Pictures {
  loading = 0;
  #detail = new Map(); // by source, the least recently seen first

  constructor(slide, onLoad) {
    Object.assign(this, { slide, onLoad });
    this.overview = slide.overview.map((piece) => this.#load(piece));
    this.closeUps = slide.closeUps.map((piece) => this.#load(piece));
    this.ready = Promise.all([...this.overview, ...this.closeUps].map((piece) => piece.settled));
  }

  #load([box, source]) {
    const piece = { box, image: new Image(), loaded: false };
    piece.settled = new Promise((resolve) => {
      piece.image.onload = () => resolve((piece.loaded = true));
      piece.image.onerror = () => resolve((this.detailIsMissing = true));
    }).then(() => {
      this.loading -= 1;
      this.onLoad();
    });
    this.loading += 1;
    piece.image.src = source;
    return piece;
  }

  // The coarsest first.
  inView(camera, density, withDetail) {
    const { box, image } = this.overview[0];
    const enlarged = camera.zoom * density > (1.2 * image.naturalWidth) / (box[3] - box[2]);
    const finer = enlarged ? [...(withDetail ? this.#detailInView(camera) : []), ...this.closeUps] : [];
    return [...this.overview, ...finer].filter((piece) => piece.loaded && camera.sees(piece.box));
  }

  #detailInView(camera) {
    const wanted = this.slide.detail.filter(([box]) => camera.sees(box));
    if (!this.overview[0].loaded || wanted.length > MAX_DETAIL_PIECES) return [];
    const pieces = wanted.map(([box, source]) => {
      const piece = this.#detail.get(source) ?? this.#load([box, source]);
      this.#detail.delete(source);
      this.#detail.set(source, piece);
      return piece;
    });
    for (const source of [...this.#detail.keys()].slice(0, -MAX_DETAIL_PIECES)) this.#detail.delete(source);
    return pieces;
  }
}
