"""Findings in existing parallel code, from analysis and from checked runs."""
