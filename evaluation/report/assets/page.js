/* The switches. They choose what the map shows, and which parts of the page show with it. */
const source = document.getElementById("map-data");
const cityMap = new CityMap(new City(JSON.parse(source.textContent)), document.getElementById("map"));
const [kind, period] = source.dataset.opening.split(" ");
const state = { kind, period, focus: null, layers: { unsure: true, rail: true, bus: true, stops: true } };
const each = (selector, act) => document.querySelectorAll(selector).forEach(act);

function update(change) {
  Object.assign(state, change);
  each("[data-kind], [data-period]", (part) => {
    const { kind = state.kind, period = state.period } = part.dataset;
    part.hidden = kind !== state.kind || period !== state.period;
  });
  each(".switch button", (button) => {
    button.ariaPressed = button.dataset.setKind === state.kind || button.dataset.setPeriod === state.period;
  });
  each("[data-layer]", (box) => (box.checked = state.layers[box.dataset.layer]));
  cityMap.show(state);
}

each("[data-set-kind]", (button) => (button.onclick = () => update({ kind: button.dataset.setKind })));
each("[data-set-period]", (button) => (button.onclick = () => update({ period: button.dataset.setPeriod })));
each("[data-layer]", (box) => (box.onchange = () => update({ layers: { ...state.layers, [box.dataset.layer]: box.checked } })));
each("[data-group]", (button) => {
  button.onmouseenter = button.onfocus = () => update({ focus: Number(button.dataset.group) });
  button.onclick = () => cityMap.goToGroup(Number(button.dataset.group));
  button.onmouseleave = button.onblur = () => update({ focus: null });
});
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    document.body.classList.toggle("printing", event === "beforeprint");
    cityMap.fit();
  });
}
update();
