"""Typed settings, and the recipes that fill in what a user leaves out."""

from rootward.settings.schema import Settings

__all__ = ["Settings"]
