"""Learning from labels: features, the probe, the combiner, calibration and thresholds."""
