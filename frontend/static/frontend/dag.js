// Zooming and dragging a DAG, and lighting up the edges of the task under the pointer.

const READABLE = 0.64; // a DAG that would be smaller than this to fit is scrolled instead
const SMALL = 300_000; // square pixels

for (const frame of document.querySelectorAll(".dag-frame")) {
  const view = frame.querySelector(".dag-view");
  const svg = view.querySelector("svg");
  const { width, height } = svg.viewBox.baseVal;
  let scale = 1;

  function zoom(wanted) {
    const middle = [view.scrollLeft + view.clientWidth / 2, view.scrollTop + view.clientHeight / 2];
    const change = Math.min(Math.max(wanted, 0.02), 2) / scale;
    scale *= change;
    svg.setAttribute("width", Math.floor(width * scale));
    svg.setAttribute("height", Math.floor(height * scale));
    view.scrollTo(middle[0] * change - view.clientWidth / 2, middle[1] * change - view.clientHeight / 2);
    frame.querySelector(".drag-hint").hidden = scale <= fitting() * 1.01;
  }

  const tallest = () => parseFloat(getComputedStyle(view).maxHeight);
  const fitting = () => Math.min(view.clientWidth / width, (tallest() - 2) / height, 1.15);

  zoom(Math.max(fitting(), width * height < SMALL ? 0.85 : READABLE));
  // Begin where the flow does.
  const first = svg.querySelector(".node").getBBox();
  view.scrollTo(first.x * scale - view.clientWidth / 3, first.y * scale - view.clientHeight / 3);
  frame.querySelector(".zoom").hidden = false;
  for (const button of frame.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => zoom(button.dataset.zoom === "fit" ? fitting() : scale * button.dataset.zoom));
  }

  view.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) view.scrollBy(-event.movementX, -event.movementY);
  });
  svg.addEventListener("pointerover", ({ target }) => {
    const node = target.closest(".node")?.dataset.node;
    for (const edge of svg.querySelectorAll(".edge")) {
      edge.classList.toggle("lit", edge.dataset.from === node || edge.dataset.to === node);
    }
  });
}
