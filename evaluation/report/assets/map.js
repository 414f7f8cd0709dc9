/** The interactive map: Leaflet pans and zooms the city's own plane, on which a unit is a metre. */
class CityMap {
  constructor(city, container) {
    this.city = city;
    const [west, south, east, north] = city.frame;
    this.frame = L.latLngBounds([south, west], [north, east]);
    this.map = L.map(container, {
      crs: L.CRS.Simple,
      minZoom: -16,
      maxZoom: 1,
      zoomSnap: 0,
      wheelPxPerZoomLevel: 40,
      scrollWheelZoom: false, // until the map is clicked, the wheel scrolls the page
      attributionControl: false,
    });
    this.fit();
    const reset = Object.assign(element("a", "", "⌂"), { href: "#", title: "Show the whole city", role: "button" });
    L.DomEvent.on(this.map.zoomControl.getContainer().appendChild(reset), "click dblclick", (event) => {
      L.DomEvent.stop(event);
      this.fit();
    });
    L.control.scale({ imperial: false, maxWidth: 140 }).addTo(this.map);
    this.painter = new Painter(city, this.map);
    this.landmarks = L.layerGroup().addTo(this.map);
    this.outline = L.polygon([], { color: city.style.ink, weight: 2, fill: false, interactive: false }).addTo(this.map);
    this.box = container.appendChild(Object.assign(element("div", "hover"), { hidden: true }));
    this.map
      .on("mousemove click", (event) => this.hover(event))
      .on("mouseout movestart", () => this.endHover())
      .on("focus", () => this.map.scrollWheelZoom.enable())
      .on("blur", () => this.map.scrollWheelZoom.disable())
      .on("zoomend", () => this.hideCrowdedNames());
  }

  fit() {
    this.map.invalidateSize({ pan: false }).fitBounds(this.frame, { padding: [14, 14], animate: false });
  }

  /** Show one kind of grouping in one period, with the given layers on and perhaps one group in focus. */
  show({ kind, period, layers, focus }) {
    const grouping = this.city.periods[period][kind];
    Object.assign(this, { kind, period });
    this.painter.paint({ grouping, layers, focus });
    this.endHover();
    this.landmarks.clearLayers();
    for (const [number, group] of Object.entries(grouping?.groups ?? {})) {
      const html = element("div", "landmark", badge(grouping, Number(number)));
      if (layers.stops && kind === "type" && group.stop !== null) html.append(element("span", "name", this.city.stops.names[group.stop]));
      const icon = L.divIcon({ html, className: "", iconSize: [22, 22] });
      L.marker(toLatLng(group.anchor), { icon, interactive: false, keyboard: false }).addTo(this.landmarks);
    }
    this.hideCrowdedNames();
  }

  goToGroup(number) {
    const { area } = this.city.periods[this.period][this.kind], bounds = L.latLngBounds([]);
    this.city.shapes.forEach(({ west, south, east, north }, index) => {
      if (area[index] === number) bounds.extend([south, west]).extend([north, east]);
    });
    this.map.fitBounds(bounds, { padding: [30, 30] });
  }

  /** Hide each stop name that would cover a badge or an earlier name. */
  hideCrowdedNames() {
    const all = (selector) => [...this.map.getPane("markerPane").querySelectorAll(selector)];
    const taken = all(".badge").map((mark) => mark.getBoundingClientRect());
    for (const name of all(".name")) {
      const box = name.getBoundingClientRect();
      const covers = taken.some((other) =>
        other.left < box.right && other.right > box.left && other.top < box.bottom && other.bottom > box.top);
      name.style.visibility = covers ? "hidden" : "";
      if (!covers) taken.push(box);
    }
  }

  hover({ latlng: { lng: x, lat: y }, containerPoint: point }) {
    const { city, box } = this, area = city.areaAt(x, y);
    if (area === undefined) return this.endHover();
    this.outline.setLatLngs(latLngRings(city.shapes[area]));
    box.replaceChildren(...describeArea(city, area, city.nearestStop(x, y), this.kind, this.period));
    box.hidden = false;
    const size = this.map.getSize();
    const left = point.x + box.offsetWidth + 24 < size.x ? point.x + 16 : Math.max(point.x - box.offsetWidth - 16, 0);
    box.style.translate = `${left}px ${Math.min(point.y + 16, size.y - box.offsetHeight - 8)}px`;
  }

  endHover() {
    this.box.hidden = true;
    this.outline.setLatLngs([]);
  }
}

function latLngRings(shape) {
  return shape.rings.map((ring) => Array.from({ length: ring.length / 2 }, (_, i) => [ring[2 * i + 1], ring[2 * i]]));
}
