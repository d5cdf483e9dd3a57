"""The Lab's editor. `draft` holds what is being built; `page` and `dashboard` are the widgets."""
