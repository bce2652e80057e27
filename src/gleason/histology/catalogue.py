"""The feature groups that a histology recipe can name."""

GROUPS = {
    "scattering": "gleason.histology.scattering:Scattering",
    "nuclei": "gleason.histology.nuclei:Nuclei",
    "lumina": "gleason.histology.lumina:Lumina",
}
