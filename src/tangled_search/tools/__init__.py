"""The commands that compare nothing: lists, checks, exports, the cache, and serving an agent."""
