"""A cheap adjudicator, corrected by a model of a few costly answers."""
