// Shows markup that Python made, and tells Python which cell the pointer is on.
function render({ model, el }) {
  const picture = Object.assign(document.createElement("div"), { className: "kit-picture" });
  const tip = Object.assign(document.createElement("div"), { className: "kit-tip" });
  el.classList.add("kit-panel");
  el.append(picture, tip);
  let hovered = "";

  function draw() {
    picture.innerHTML = model.get("markup");
    reveal();
  }

  function reveal() {
    const mark = picture.querySelector('[data-role="lit"], [data-role="parting"], .kit-new');
    if (!mark) return;
    const inner = mark.getBoundingClientRect();
    const outer = picture.getBoundingClientRect();
    if (inner.top < outer.top || inner.bottom > outer.bottom) {
      picture.scrollTop += inner.top - outer.top - outer.height / 2;
    }
  }

  function place({ target, clientX, clientY }) {
    if (!target.dataset?.target) return null;
    const box = target.getBoundingClientRect();
    const row = Math.floor(((clientY - box.top) / box.height) * target.dataset.rows);
    const column = Math.floor(((clientX - box.left) / box.width) * target.dataset.columns);
    return [Number(target.dataset.target), row, column];
  }

  function hover(event) {
    const at = place(event);
    const box = el.getBoundingClientRect();
    tip.style.left = `${Math.max(0, Math.min(event.clientX - box.left + 12, box.width - 340))}px`;
    tip.style.top = `${event.clientY - box.top + 16}px`;
    if (!at) tip.textContent = "";
    else if (String(at) !== hovered) model.send({ event: "hover", at });
    hovered = at ? String(at) : "";
  }

  picture.addEventListener("mousemove", hover);
  picture.addEventListener("mouseleave", hover);
  picture.addEventListener("click", (event) => {
    const at = place(event);
    if (at) model.send({ event: "click", at });
  });
  model.on("msg:custom", ({ text, at }) => {
    if (String(at) === hovered) tip.textContent = text;
  });
  model.on("change:markup", draw);
  const resized = new ResizeObserver(reveal); // a panel has no size until it is shown
  resized.observe(picture);
  draw();
  return () => resized.disconnect();
}

export default { render };
