"""Audits, confidence intervals, summary tables and manual evaluation."""
