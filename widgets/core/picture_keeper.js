// Puts each view's newest picture into the notebook, where JupyterLab has not done so itself.
// It forgets which output a display id names when the page is reloaded or the cell is moved.

/** Every output that holds a picture of a view, with the `id` and `version` of that picture. */
function* pictures(notebook) {
  for (const { outputs = [] } of notebook.cells) {
    for (let place = 0; place < outputs.length; place++) {
      const stamp = outputs.get(place).metadata.nblab;
      if (stamp) yield { ...stamp, replace: (output) => outputs.set(place, output) };
    }
  }
}

function initialize({ model }) {
  const { context } = model.widget_manager ?? {};
  if (!context?.model?.cells) return; // Only JupyterLab and Jupyter Notebook have these.

  function askForOutdated() {
    const versions = model.get("versions");
    for (const { id, version } of pictures(context.model)) {
      if (version < versions[id]) model.send({ id });
    }
  }
  model.on("change:versions", askForOutdated);
  model.on("msg:custom", (output) => {
    const newest = output.metadata.nblab;
    for (const { id, version, replace } of pictures(context.model)) {
      if (id === newest.id && version < newest.version) replace(output);
    }
  });
  context.ready.then(askForOutdated);
}

export default { initialize };
