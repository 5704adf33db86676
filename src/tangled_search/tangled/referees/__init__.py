"""Adjudicators as the referees of searches and matches."""
