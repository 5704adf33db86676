"""The play page: any game in a browser, served to this computer only."""
