"""The views: ipywidgets, bqplot and anywidget faces of the rooms below."""
