# The figures that each paper prints, for `gleason reproduce` to show beside its own.

shearlet-mkl:  # sensitivity, specificity, F1, accuracy and its standard deviation, in percent
  table1:
    Red: [73, 90, 70, 74, 9]
    Green: [84, 94, 82, 82, 9]
    Blue: [78, 92, 74, 75, 9]
    Y: [80, 93, 78, 77, 10]
    Cb: [73, 91, 71, 74, 10]
    Cr: [75, 89, 72, 75, 8]
    Hue: [82, 94, 80, 80, 9]
    Saturation: [78, 92, 75, 78, 8]
    Value: [74, 91, 72, 72, 9]
    L (Lab): [76, 93, 74, 77, 8]
    a (Lab): [72, 91, 69, 74, 9]
    b (Lab): [76, 92, 74, 75, 9]
    L (Luv): [73, 90, 75, 76, 9]
    u (Luv): [74, 91, 72, 75, 8]
    v (Luv): [72, 90, 70, 74, 9]
    All colour channels: [90, 96, 89, 90, 7]
  table2:
    Shearlet histogram: [59, 86, 56, 58, 10]
    Shearlet co-occurrence, 2 levels: [61, 82, 59, 59, 8]
    Shearlet co-occurrence, 3 levels: [68, 89, 66, 67, 11]
    Shearlet co-occurrence, 4 levels: [76, 92, 74, 78, 9]
    Shearlet co-occurrence, 5 levels: [84, 94, 82, 84, 8]
  table3:
    Nuclei area: [89, 97, 88, 90, 6]
  table4:
    All colour channels: [90, 96, 89, 90, 7]
    Shearlet co-occurrence, 5 levels: [84, 94, 82, 84, 8]
    Nuclei area: [89, 97, 88, 90, 6]
    Polynomial kernel: [91, 97, 91, 91, 8]
    Gaussian kernel: [80, 93, 79, 78, 8]
    Average kernel: [89, 96, 87, 89, 7]
    Product kernel: [69, 90, 66, 68, 13]
    MKL: [93, 98, 92, 94, 5]
  table5:
    MKL: [93, 98, 92, 94, 5]
    Multiwavelets (Jafari): [69, 89, 66, 69, 11]
    Shearlet histogram: [59, 86, 56, 58, 10]
    Direction histogram (Schwartz): [62, 88, 57, 62, 10]
    Co-occurrence (Zhou): [69, 88, 67, 69, 10]
    Gabor: [52, 71, 55, 50, 12]
    HOG: [45, 82, 42, 47, 10]

radiomics-forest:
  table1:  # in PyRadiomics' names
    F1: firstorder_Mean
    F2: glrlm_RunVariance
    F3: glszm_GrayLevelNonUniformity
    F4: glszm_GrayLevelNonUniformityNormalized
    F5: glszm_GrayLevelVariance
    F6: glszm_HighGrayLevelZoneEmphasis
    F7: glszm_LargeAreaEmphasis
    F8: glszm_LargeAreaHighGrayLevelEmphasis
    F9: glszm_LargeAreaLowGrayLevelEmphasis
    F10: glszm_LowGrayLevelZoneEmphasis
    F11: glszm_SizeZoneNonUniformity
    F12: glszm_SizeZoneNonUniformityNormalized
    F13: glszm_SmallAreaEmphasis
    F14: glszm_SmallAreaHighGrayLevelEmphasis
    F15: glszm_SmallAreaLowGrayLevelEmphasis
    F16: glszm_ZoneEntropy
    F17: glszm_ZonePercentage
    F18: glszm_ZoneVariance
  table2:  # the Wald-Wolfowitz p-value; every Mann-Whitney p-value is below 0.001
    above_0.10: [F15, F16, F18]  # the others are below 0.001
  table3:  # false-positive rate, precision, recall, F-measure, ROC area
    C4.5:
      3+4: [0.035, 0.848, 0.740, 0.790, 0.908]
      4+3: [0.103, 0.852, 0.852, 0.852, 0.912]
      4+4: [0.027, 0.885, 0.874, 0.880, 0.932]
    SVM:
      3+4: [0.018, 0.727, 0.185, 0.295, 0.583]
      4+3: [0.835, 0.448, 0.976, 0.615, 0.570]
      4+4: [0.008, 0.844, 0.170, 0.283, 0.581]
    Gaussian process:
      3+4: [0.728, 0.460, 0.893, 0.608, 0.673]
      4+3: [0.049, 0.508, 0.191, 0.277, 0.702]
      4+4: [0.006, 0.692, 0.057, 0.105, 0.739]
    Random forest:
      3+4: [0.080, 0.886, 0.899, 0.893, 0.918]
      4+3: [0.057, 0.803, 0.873, 0.837, 0.924]
      4+4: [0.021, 0.888, 0.879, 0.942, 0.944]  # 0.942 as printed; this precision and recall give 0.883
