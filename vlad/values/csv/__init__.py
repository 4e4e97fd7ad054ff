"""CSV files. Each builds on the last: `cells`, `columns`, `sheets`, `headers`, `tables`, `reading`, `writing`."""
