/** Paints the city on one canvas. A Leaflet layer for each of thousands of areas would make the map stutter. */
class Painter {
  static OUTLINE_PIXELS = 9;
  static DOTTED_STOPS = 1500;
  static RINGED_STATIONS = 200;

  constructor(city, map) {
    Object.assign(this, { city, map, state: null });
    const pane = map.createPane("city");
    Object.assign(pane.style, { zIndex: 250, pointerEvents: "none" });
    // Leaflet's canvas renderer slides and scales the picture during a gesture, and calls _redraw after it.
    const Renderer = L.Canvas.extend({ _redraw: () => this.paint() });
    this.renderer = new Renderer({ pane: "city", padding: 0.25 }).addTo(map);
    this.context = pane.firstChild.getContext("2d");
    this.hatch = this.makeHatch();
    this.usualWidth = city.shapes.reduce((sum, shape) => sum + shape.east - shape.west, 0) / city.shapes.length;
  }

  makeHatch() {
    const tile = new OffscreenCanvas(6, 6), context = tile.getContext("2d");
    context.strokeStyle = "#fff";
    context.lineWidth = 1.3;
    context.stroke(new Path2D("M-3 3l6-6M0 6l6-6M3 9l6-6"));
    return this.context.createPattern(tile, "repeat");
  }

  /** `state` holds the grouping to show (or none), the group in focus (or null) and which layers are on. */
  paint(state = this.state) {
    this.state = state;
    if (!state) return;
    const { map, context } = this;
    const view = map.getBounds().pad(this.renderer.options.padding), origin = map.getPixelOrigin();
    const scale = (this.scale = map.options.crs.scale(map.getZoom()));
    this.x = (east) => east * scale - origin.x;
    this.y = (north) => -north * scale - origin.y;
    context.save();
    context.resetTransform();
    context.clearRect(0, 0, context.canvas.width, context.canvas.height);
    context.restore();
    context.lineJoin = context.lineCap = "round";
    this.paintAreas(this.city.areasIn(view.getWest(), view.getSouth(), view.getEast(), view.getNorth()));
    this.paintNetwork(view);
  }

  paintAreas(visible) {
    const { grouping, focus, layers } = this.state, { context, city } = this;
    const byGroup = new Map();
    for (const area of visible) {
      const number = grouping ? grouping.area[area] : -1;
      (byGroup.get(number) ?? byGroup.set(number, []).get(number)).push(area);
    }
    for (const [number, areas] of byGroup) {
      context.globalAlpha = focus === null || focus === number ? 1 : 0.16;
      context.fillStyle = number < 0 ? city.style.blank : grouping.groups[number].fill;
      context.fill(this.pathOf(areas));
    }
    context.globalAlpha = 0.8;
    if (grouping && layers.unsure) {
      context.fillStyle = this.hatch;
      const unsure = visible.filter((area) => grouping.area[area] >= 0 && grouping.confidence[area] <= city.style.unsure);
      context.fill(this.pathOf(unsure));
    }
    if (this.scale * this.usualWidth >= Painter.OUTLINE_PIXELS) {
      this.pen("#fff", 0.5, 0.3);
      context.stroke(this.pathOf(visible));
    }
  }

  /** The areas as one path, which is filled without seams. */
  pathOf(areas) {
    const { x, y } = this, path = new Path2D();
    for (const area of areas) {
      for (const ring of this.city.shapes[area].rings) {
        path.moveTo(x(ring[0]), y(ring[1]));
        for (let i = 2; i < ring.length; i += 2) path.lineTo(x(ring[i]), y(ring[i + 1]));
      }
    }
    return path;
  }

  paintNetwork(view) {
    const { layers } = this.state, { context, city } = this, { ink } = city.style;
    const rail = city.lines.filter((line) => line.rail), bus = city.lines.filter((line) => !line.rail);
    if (layers.bus) this.strokeLines(bus, ink, 0.8, city.style.busOpacity);
    if (layers.rail) {
      this.strokeLines(rail, "#fff", 4.5, 0.9);
      this.strokeLines(rail, ink, 2.2, 1);
    }
    if (!layers.stops) return;
    const stops = [...city.stops.xy.keys()].filter((stop) => view.contains(toLatLng(city.stops.xy[stop])));
    const ringed = stops.filter((stop) => city.stops.rail[stop]).length <= Painter.RINGED_STATIONS;
    this.pen(ink, 1.2, 1);
    for (const stop of stops) {
      const station = ringed && city.stops.rail[stop], [east, north] = city.stops.xy[stop];
      if (!station && stops.length > Painter.DOTTED_STOPS) continue;
      context.beginPath();
      context.arc(this.x(east), this.y(north), station ? 2.6 : stops.length > 300 ? 1.2 : 1.9, 0, 2 * Math.PI);
      context.fillStyle = station ? "#fff" : ink;
      context.globalAlpha = station ? 1 : 0.6;
      context.fill();
      if (station) context.stroke();
    }
  }

  strokeLines(lines, ...pen) {
    this.pen(...pen);
    for (const line of lines) {
      this.context.beginPath();
      for (const stop of line.stops) this.context.lineTo(this.x(this.city.stops.xy[stop][0]), this.y(this.city.stops.xy[stop][1]));
      this.context.stroke();
    }
  }

  pen(strokeStyle, lineWidth, globalAlpha) {
    Object.assign(this.context, { strokeStyle, lineWidth, globalAlpha });
  }
}

function toLatLng([east, north]) {
  return L.latLng(north, east);
}
