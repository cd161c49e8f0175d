"""The HTML report: what it shows is worked out here, and templates/report/ lays it out."""
