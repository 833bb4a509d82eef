"""The paper's analyses, as data."""
