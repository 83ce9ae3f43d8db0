"""The dashboard: static pages that call the public API."""
