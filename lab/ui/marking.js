// Shapes are in fractions of the photo. A box is two corners; a stroke has a radius as well.
const COLOUR = "#E69F00";
const LEAST_BOX = 0.004;

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".marker");
  const canvas = root.querySelector("canvas");
  const pen = canvas.getContext("2d");
  // A rerun calls this again; what was drawn on the same photo must survive it.
  const state = (root.state ??= { tool: "b" });
  if (state.shown !== data.photo + data.state) {
    state.shown = data.photo + data.state;
    state.shapes = data.suggestion.map((points) => ({ points, isSuggested: true }));
    state.image = new Image();
    state.image.onload = () => {
      [canvas.width, canvas.height] = [state.image.width, state.image.height];
      canvas.dataset.photo = data.photo;
      takeKeys();
      draw();
    };
    state.image.src = data.image;
  }

  const takeKeys = () => canvas.focus({ preventScroll: true });

  function hint() {
    if (state.shapes.some((shape) => shape.isSuggested)) {
      return "Dashed boxes are the lab's suggestion. Save to accept it, or draw your own.";
    }
    if (data.isMarked) return "This photo is marked. What you draw and save replaces that mark, and ⌫ removes it.";
    return "Drag over each defect.";
  }

  function draw() {
    root.querySelector("p").textContent = hint();
    pen.globalAlpha = 1;
    pen.drawImage(state.image, 0, 0);
    Object.assign(pen, { strokeStyle: COLOUR, lineCap: "round", lineJoin: "round" });
    for (const { points, radius, isSuggested } of state.shapes) {
      const pixels = points.map(([x, y]) => [x * canvas.width, y * canvas.height]);
      pen.globalAlpha = radius ? 0.5 : 1;
      pen.lineWidth = radius ? 2 * radius * canvas.width : Math.max(canvas.width, canvas.height) / 250;
      pen.setLineDash(isSuggested ? [2 * pen.lineWidth, 3 * pen.lineWidth] : []);
      pen.beginPath();
      if (radius) {
        [pixels[0], ...pixels].forEach((point) => pen.lineTo(...point));
      } else {
        const [[x0, y0], [x1, y1]] = pixels;
        pen.rect(x0, y0, x1 - x0, y1 - y0);
      }
      pen.stroke();
    }
  }

  function place(event) {
    const frame = canvas.getBoundingClientRect();
    const shares = [(event.clientX - frame.x) / frame.width, (event.clientY - frame.y) / frame.height];
    return shares.map((share) => Math.min(1, Math.max(0, share)));
  }

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    const radius = state.tool === "r" ? root.querySelector("input").valueAsNumber : undefined;
    state.before = state.shapes;
    state.drawing = { points: [place(event), place(event)], radius };
    state.shapes = [...state.shapes.filter((shape) => !shape.isSuggested), state.drawing];
    draw();
  };
  canvas.onpointermove = (event) => {
    if (!state.drawing) return;
    const { points, radius } = state.drawing;
    points[radius ? points.length : 1] = place(event);
    draw();
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    if (!state.drawing) return;
    const { points: [from, to], radius } = state.drawing;
    const isClick = from.some((start, axis) => Math.abs(to[axis] - start) < LEAST_BOX);
    if (!radius && isClick) state.shapes = state.before;
    state.drawing = null;
    draw();
  };

  const answer = (step, shapes = null) => setTriggerValue("answer", { photo: data.photo, step, shapes });

  const drawn = ({ shapes } = state) => ({
    boxes: shapes.filter((shape) => !shape.radius).map((shape) => shape.points),
    strokes: shapes.filter((shape) => shape.radius),
    suggested: shapes.some((shape) => shape.isSuggested),
  });

  function save() {
    if (state.shapes.length) answer(1, drawn());
    else if (data.isMarked) answer(1);
    else root.querySelector("p").textContent = "Nothing is drawn yet. Drag over the defect, or skip this photo.";
  }

  function removeLast() {
    if (!state.shapes.pop() && data.isMarked) answer(0, drawn());
    draw();
  }

  function choose(tool) {
    state.tool = tool;
    for (const button of root.querySelectorAll("[aria-pressed]")) {
      button.setAttribute("aria-pressed", button.dataset.key === tool);
    }
  }

  const actions = {
    b: () => choose("b"),
    r: () => choose("r"),
    Backspace: removeLast,
    ArrowLeft: () => answer(-1),
    ArrowRight: () => answer(1),
    Enter: save,
  };
  for (const button of root.querySelectorAll("button")) {
    button.onclick = (event) => {
      // The second click of two would land on the next photo.
      if (event.detail < 2) actions[button.dataset.key]();
      takeKeys();
    };
  }
  root.onkeydown = (event) => {
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    const act = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (event.target !== canvas || isChord || event.repeat || !act) return;
    event.preventDefault();
    event.stopPropagation(); // R is also Streamlit's key for a rerun.
    act();
  };
  root.querySelector("input").onpointerup = takeKeys;
}
