"""Monte-Carlo tree searches, over one shared visit tree."""
