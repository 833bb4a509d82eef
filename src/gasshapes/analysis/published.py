"""What Machado Poletti Valle et al. (2021) published for TNG300. It is shown, and never used in a fit."""

CITATION = "Machado Poletti Valle et al. (2021)"

# Table 2, in its order of impact: XGBoost's name for each hyperparameter, and the paper's.
HYPERPARAMETERS = {
    "learning_rate": "Learning rate",
    "n_estimators": "Number of estimators",
    "max_depth": "Maximum depth",
    "min_child_weight": "Minimum child weight",
    "gamma": "Gamma",
    "subsample": "Subsample",
    "colsample_bytree": "Column sample rate by tree",
    "reg_alpha": "Alpha",
}

# Table 3: the two leading features for S_gas, per feature set and range of r / R200c.
RADIAL_RANGES = ((0.05, 0.2), (0.2, 0.8), (0.8, 2.0), (2.0, 3.0))
LEADING_FEATURES = {
    "everything": (
        ("halo mass", "rho_gas"),
        ("rho_gas", "DM shape"),
        ("x_off", "DM shape"),
        ("DM shape", "p_dm"),
    ),
    "dm": (("halo mass", "s_dm"), ("DM shape", "rho_dm"), ("x_off", "DM shape"), ("DM shape", "p_dm")),
    "halo+accretion": (("halo mass", "gamma"), ("rho_dm", "gamma"), ("x_off", "gamma"), ("p_dm", "gamma")),
}

# Table 4, for S_gas inside R500c: KS statistic, its p-value, Spearman correlation and RMSE.
MATCHING_SCORES = {
    "cam_concentration": (8e-3, 0.95, 0.3, 0.09),
    "cam_shape": (6e-3, 0.95, 0.5, 0.07),
    "xgboost_shape": (0.14, 1e-7, 0.5, 0.05),
    "xgboost_all": (0.12, 5e-6, 0.6, 0.04),
}

LOG_MASS_EDGES = (12.0, 12.5, 13.0, 13.5, 14.0, 15.0)  # of Figure 6, in log10(M500c / Msun)
