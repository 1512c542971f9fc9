{
  const element = (id) => document.getElementById(id);
  const { x, y, parent, depth, name, id } = JSON.parse(element("entities").textContent);
  const [canvas, tip, pen] = [element("disk"), element("tip"), element("disk").getContext("2d")];
  const everyone = [...x.keys()];
  const searchable = name.map((text, i) => `${text}\n${id?.[i] ?? ""}`.toLowerCase());
  const deepest = depth.reduce((a, b) => Math.max(a, b), 1);
  const home = { x: 0, y: 0, zoom: 1 };
  let view = { ...home }, matches = [], chosen = -1, drag = null, waiting = false;

  const scale = () => 0.48 * canvas.clientWidth * view.zoom;
  const onScreen = (px, py) => [
    canvas.clientWidth / 2 + (px - view.x) * scale(),
    canvas.clientWidth / 2 - (py - view.y) * scale(),
  ];
  const colour = (i) =>
    depth[i] < 0 ? "#b8bdc4" : `hsl(${270 - (210 * depth[i]) / deepest} 60% ${25 + (30 * depth[i]) / deepest}%)`;
  const colours = everyone.map(colour);

  function family() {
    if (chosen < 0) return [];
    const line = [chosen];
    while (parent[line.at(-1)] >= 0) line.push(parent[line.at(-1)]);
    return [...line, ...everyone.filter((i) => parent[i] === chosen)];
  }

  function drawLabels(entities, size) {
    const boxes = [];
    pen.font = "12px system-ui, sans-serif";
    for (const i of entities) {
      const [left, top] = onScreen(x[i], y[i]);
      if (left < 0 || top < 0 || left > size || top > size) continue;
      const width = pen.measureText(name[i]).width;
      const box = [Math.min(left + 5, size - width - 2), top - 16, width, 14];
      if (boxes.some((b) => b[0] < box[0] + width + 6 && box[0] < b[0] + b[2] + 6 && Math.abs(b[1] - box[1]) < 16)) continue;
      pen.fillStyle = "#ffffffd0";
      pen.fillRect(...box);
      pen.fillStyle = "#1c2128";
      pen.fillText(name[i], box[0], top - 5);
      if (boxes.push(box) >= 40) break;
    }
  }

  function draw() {
    waiting = false;
    const size = canvas.clientWidth, dot = Math.min(6, Math.max(1.5, 120 / Math.sqrt(x.length)) * view.zoom ** 0.4);
    canvas.width = canvas.height = size * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.strokeStyle = "#8a8f98";
    pen.arc(...onScreen(0, 0), scale(), 0, 2 * Math.PI);
    pen.stroke();
    const relatives = family(), marked = [...relatives, ...matches];
    pen.globalAlpha = marked.length ? 0.25 : 0.8;
    for (const i of everyone) {
      const [left, top] = onScreen(x[i], y[i]);
      pen.fillStyle = colours[i];
      pen.fillRect(left - dot / 2, top - dot / 2, dot, dot);
    }
    pen.globalAlpha = 1;
    pen.strokeStyle = pen.fillStyle = "#d55e00";
    pen.beginPath();
    for (const i of relatives.filter((i) => parent[i] >= 0)) {
      pen.moveTo(...onScreen(x[i], y[i]));
      pen.lineTo(...onScreen(x[parent[i]], y[parent[i]]));
    }
    pen.stroke();
    for (const [left, top] of marked.map((i) => onScreen(x[i], y[i]))) pen.fillRect(left - 3, top - 3, 6, 6);
    drawLabels((marked.length ? marked : everyone).slice(0, 2000 * view.zoom), size);
  }

  function redraw() {
    if (!waiting) requestAnimationFrame(draw);
    waiting = true;
  }

  function under(event) {
    let [nearest, least] = [-1, 8];
    for (const i of everyone) {
      const [left, top] = onScreen(x[i], y[i]);
      const distance = Math.hypot(left - event.offsetX, top - event.offsetY);
      if (distance < least) [nearest, least] = [i, distance];
    }
    return nearest;
  }

  canvas.onpointerdown = (event) => {
    drag = { left: event.clientX, top: event.clientY, from: { ...view } };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const i = drag ? -1 : under(event);
    tip.hidden = i < 0;
    if (drag) {
      view.x = drag.from.x - (event.clientX - drag.left) / scale();
      view.y = drag.from.y + (event.clientY - drag.top) / scale();
      redraw();
    } else if (i >= 0) {
      tip.textContent = name[i] + (id && id[i] !== name[i] ? ` (${id[i]})` : "") + (depth[i] < 0 ? "" : `, depth ${depth[i]}`);
      Object.assign(tip.style, { left: `${event.offsetX + 12}px`, top: `${event.offsetY + 12}px` });
    }
  };
  canvas.onpointerup = (event) => {
    if (drag && Math.hypot(event.clientX - drag.left, event.clientY - drag.top) < 4) chosen = under(event);
    drag = null;
    redraw();
  };
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onwheel = (event) => {
    event.preventDefault();
    // The point under the pointer stays there.
    const [left, top] = [event.offsetX, event.offsetY].map((offset) => offset - canvas.clientWidth / 2);
    const before = scale();
    view.zoom = Math.min(500, Math.max(1, view.zoom * Math.exp(-event.deltaY / 400)));
    view.x += left / before - left / scale();
    view.y -= top / before - top / scale();
    redraw();
  };
  element("search").oninput = ({ target }) => {
    const text = target.value.trim().toLowerCase();
    matches = text ? everyone.filter((i) => searchable[i].includes(text)) : [];
    chosen = matches.find((i) => searchable[i].split("\n").includes(text)) ?? (matches.length === 1 ? matches[0] : -1);
    element("found").textContent = text ? `${matches.length} found` : "";
    view = { ...home };
    redraw();
  };
  element("reset").onclick = () => {
    [view, chosen] = [{ ...home }, -1];
    redraw();
  };
  new ResizeObserver(redraw).observe(canvas);
}
