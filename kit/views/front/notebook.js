// The host in a notebook: the kernel supplies the parts, and keeps a copy of the choices.

function render({ model, el }) {
  const view = Math.random().toString(36).slice(2), setup = model.get("_setup");
  let saving = false;
  const explorer = mount(el, {
    setup,
    live: true,
    want: (keys) => model.send({ view, want: keys }),
    save(choices) {
      saving = true;
      model.set("_chosen", choices);
      saving = false;
      model.save_changes();
    },
  }, model.get("_chosen"));
  explorer.el.classList.toggle("kit-has-still", Boolean(setup.still));
  model.send({ view, want: [] });
  explorer.receive(model.get("_opening"));

  model.on("msg:custom", ({ parts, progress }) => (parts ? explorer.receive(parts) : explorer.report(progress)));
  model.on("change:_chosen", () => saving || explorer.adopt(model.get("_chosen")));

  const dead = h("p", { class: "kit kit-dead", role: "alert", hidden: true },
    "This explorer has lost its kernel. Run its cell again to use it.");
  el.prepend(dead);
  // ipywidgets marks a view whose kernel is gone with a class.
  const watcher = new MutationObserver(() => {
    const gone = el.classList.contains("jupyter-widgets-disconnected");
    if (gone === explorer.el.inert) return;
    [dead.hidden, explorer.el.inert] = [!gone, gone];
    if (!gone) explorer.retry();
  });
  watcher.observe(el, { attributeFilter: ["class"] });

  // Plain keys would be commands to the notebook. Those that save it or run a cell still pass.
  el.addEventListener("keydown", (event) => {
    const runs = event.key === "Enter" && event.shiftKey;
    if (!(event.ctrlKey || event.metaKey || event.altKey || runs)) event.stopPropagation();
  });

  return () => {
    watcher.disconnect();
    explorer.close();
    model.send({ gone: view });
  };
}

export default { render };
