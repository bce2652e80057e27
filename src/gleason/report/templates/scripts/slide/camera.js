// Which part of the slide a picture shows. Places on the slide are in cells; a box is [top, bottom, left, right].
class Camera {
  column = 0; // of the picture's centre
  row = 0;
  zoom = 1; // picture pixels to a cell

  constructor(width, height) {
    Object.assign(this, { width, height });
  }

  static showing(box, width, height) {
    const camera = new Camera(width, height);
    camera.show(box);
    return camera;
  }

  zoomToFit([top, bottom, left, right]) {
    return Math.min(this.width / (right - left), this.height / (bottom - top));
  }

  show(box, zoom = this.zoomToFit(box)) {
    const [top, bottom, left, right] = box;
    Object.assign(this, { column: (left + right) / 2, row: (top + bottom) / 2, zoom });
  }

  x(column) {
    return (column - this.column) * this.zoom + this.width / 2;
  }

  y(row) {
    return (row - this.row) * this.zoom + this.height / 2;
  }

  cellAt(x, y) {
    return { column: this.column + (x - this.width / 2) / this.zoom, row: this.row + (y - this.height / 2) / this.zoom };
  }

  sees([top, bottom, left, right]) {
    return this.x(right) > 0 && this.x(left) < this.width && this.y(bottom) > 0 && this.y(top) < this.height;
  }

  moveBy(x, y) {
    this.column -= x / this.zoom;
    this.row -= y / this.zoom;
  }

  // What lies at x, y stays there.
  zoomAt(zoom, x, y) {
    const { column, row } = this.cellAt(x, y);
    this.zoom = zoom;
    this.moveBy(x - this.x(column), y - this.y(row));
  }

  keepWithin([top, bottom, left, right]) {
    this.column = Math.min(Math.max(this.column, left), right);
    this.row = Math.min(Math.max(this.row, top), bottom);
  }
}
