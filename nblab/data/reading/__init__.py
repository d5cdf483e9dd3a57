"""Turns the bytes of a file into a DataFrame. `nblab.data.file_source.read` is the way in.

`opening` gets a file's bytes, and `reader` leads them through the other modules. `delimited` and
`spreadsheets` give cells; `headers` and `body` find the table among them; `column_types` and
`column_values` read its values. `formats` has the files that state their own columns.
"""
