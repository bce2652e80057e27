description: >
  The shearlet paper as published: colour histograms, shearlet co-occurrence and the area of nuclei, fused by multiple
  kernel learning. Its colour features recognise a slide, so it does far worse on new patients than on new images.
modality: histology
features:
  colour:
    bins: 30
  shearlet:
    levels: 5
  nuclei_area:
    spatial_radius_px: 2
    colour_radius: 6.5
    smallest_region_px: 20
    lowest_hue: 0.70
    highest_hue: 0.88
learner:
  kind: mkl
  variance_share: 0.9
  sigmas: [0.5, 1, 2, 5, 7, 10, 15, 20, 100, 1000]
  degrees: [1, 2, 3]
  C: [1, 10, 100, 1000]
fitting:
  doubt: false
