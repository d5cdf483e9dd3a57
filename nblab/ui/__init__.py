"""The views, the editor, the explorer and the Lab, on ipywidgets, bqplot and anywidget."""
