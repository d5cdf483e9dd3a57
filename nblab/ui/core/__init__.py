"""What every view is built from: panels, controls, plots and their renderers."""
