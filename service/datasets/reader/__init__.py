"""The one reader of table files, for uploads and for predictions."""
