"""`jupyter gpu`. Imports are kept late and few, because starting is most of what `list` costs."""
