"""The feature groups that a histology recipe can name."""

GROUPS = {
    "scattering": "gleason.histology.scattering:Scattering",
    "nuclei": "gleason.histology.nuclei:Nuclei",
    "lumina": "gleason.histology.lumina:Lumina",
    "encoder": "gleason.histology.encoder:Encoder",
    # The shearlet paper
    "colour": "gleason.histology.colour:Colour",
    "shearlet": "gleason.histology.shearlet_textures:ShearletCooccurrence",
    "nuclei_area": "gleason.histology.nuclei_area:NucleiArea",
    # Its rivals
    "shearlet_histogram": "gleason.histology.shearlet_textures:ShearletHistogram",
    "schwartz": "gleason.histology.shearlet_textures:ShearletDirections",
    "zhou": "gleason.histology.shearlet_textures:ZhouCooccurrence",
    "multiwavelet": "gleason.histology.rival_textures:Multiwavelet",
    "gabor": "gleason.histology.rival_textures:Gabor",
    "hog": "gleason.histology.rival_textures:OrientedGradients",
}
