# The R that the live comparisons and the recorded results use.
name: gapsmooth-r
channels:
  - conda-forge
  - nodefaults
dependencies:
  - r-base=4.5.3
  - r-survey=4.5
  - r-sampling=2.11
  - r-laeken=0.5.3
  - r-mice=3.19.0
  - r-mitools=2.4
  - r-mitml=0.4_5
  - r-mgcv=1.9_4
  - r-np=0.60_20
  - r-grf=2.6.1
  - r-ranger=0.18.0
  - r-pls=2.9_0
  - r-haven=2.5.5
  - r-dplyr=1.2.1
  - r-srvyr=1.3.1
  - r-bit64=4.8.6
  - r-jsonlite=2.0.0
  - r-reticulate=1.46.0
