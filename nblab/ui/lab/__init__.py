"""The Lab, which puts the editor, the run controls and the views together."""
