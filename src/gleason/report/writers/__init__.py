"""The files that are written beside a report."""

# For each slide: the ending of a file's name, and the function of (path, SlideView) that writes it.
SLIDE_WRITERS = {
    ".html": "gleason.report.writers.slide_page:write_slide_page",
    ".map.geojson": "gleason.report.writers.qupath:write_geojson",
}
