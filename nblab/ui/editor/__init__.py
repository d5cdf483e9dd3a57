"""The Lab's editor. `bench` holds what is being built; `page` and `dashboard` are the widgets."""
