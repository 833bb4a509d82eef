"""Models of halo properties: training, explaining and painting. Nothing here sees a particle."""
