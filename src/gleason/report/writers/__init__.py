"""The files that are written beside a report."""

PAGES = "slides"  # their folder
THUMBNAIL = ".thumb.jpg"
ORDER = "order.js"  # among the slides' pages: the one file there that names them all

# For each slide: the ending of a file's name, and the function of (path, SlideView) that writes it.
SLIDE_WRITERS = {
    ".html": "gleason.report.writers.slide_page:write_slide_page",
    ".map.geojson": "gleason.report.writers.qupath:write_geojson",
    THUMBNAIL: "gleason.report.writers.thumbnail:write_thumbnail",
}
