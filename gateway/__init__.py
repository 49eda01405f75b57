"""Joins the channels, the store and the model."""
