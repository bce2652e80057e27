"""The feature groups that a histology recipe can name."""

GROUPS = {
    "scattering": "gleason.histology.features.default.scattering:Scattering",
    "nuclei": "gleason.histology.features.default.nuclei:Nuclei",
    "lumina": "gleason.histology.features.default.lumina:Lumina",
    "glands": "gleason.histology.features.default.glands:Glands",
    "encoder": "gleason.histology.features.encoder.embedding:Encoder",
    # The shearlet paper
    "colour": "gleason.histology.features.paper.colour:Colour",
    "shearlet": "gleason.histology.features.paper.shearlet_textures:ShearletCooccurrence",
    "nuclei_area": "gleason.histology.features.paper.nuclei_area:NucleiArea",
    # Its rivals
    "shearlet_histogram": "gleason.histology.features.paper.shearlet_textures:ShearletHistogram",
    "schwartz": "gleason.histology.features.paper.shearlet_textures:ShearletDirections",
    "zhou": "gleason.histology.features.paper.shearlet_textures:ZhouCooccurrence",
    "multiwavelet": "gleason.histology.features.paper.rival_textures:Multiwavelet",
    "gabor": "gleason.histology.features.paper.rival_textures:Gabor",
    "hog": "gleason.histology.features.paper.rival_textures:OrientedGradients",
}
