/** An element with children. Strings become text nodes, so a name from the data can never be markup. */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function badge(grouping, number) {
  const made = element("span", "badge", grouping && number >= 0 ? String(number + 1) : "–");
  const group = grouping?.groups[number];
  Object.assign(made.style, { background: group?.fill ?? "var(--blank)", color: group?.ink });
  return made;
}

/** The contents of the box that follows the pointer: one area's figures, and the nearest stop to place it by. */
function describeArea(city, area, stop, kind, periodName) {
  const period = city.periods[periodName], grouping = period[kind], number = grouping?.area[area];
  const group = grouping?.groups[number], cards = period.cards?.[area], lines = city.linesNear(stop);
  const row = (name, ...value) => element("p", "row", element("span", "", name), element("span", "", ...value));
  const count = (value) => value.toLocaleString("en");
  const otherKind = kind === "type" ? "role" : "type", other = period[otherKind]?.groups[period[otherKind].area[area]];
  const periods = Object.values(city.periods).filter((each) => each[kind]);
  return [
    element("p", "", element("b", "", group ? `${group.label}: ${group.title}` : `No ${kind}`)),
    element("p", "", `Near ${city.stops.names[stop]}`),
    lines.length > 0 && row("Lines", lines.join(", ")),
    row("Area", `${city.areas.ids[area]}, ${city.areas.km2[area]} km²`),
    period.cards && row("Cards", cards ? count(cards) : "too few to show"),
    cards > 0 && row("Visits", count(period.visits[area])),
    group && row("Confidence", `${grouping.confidence[area]}%`),
    city.areas.metroKm && row("To the metro", `${city.areas.metroKm[area]} km`),
    other && row(other.label, other.title),
    periods.length > 1 && group && row("By period", ...periods.map((each) => badge(each[kind], each[kind].area[area]))),
    cards > 0 && period.merged[area] > 0 &&
      element("p", "note", `Counted with ${count(period.merged[area])} more nearby, to have enough cards.`),
  ].filter(Boolean);
}
