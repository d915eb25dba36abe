"use strict";
// The word map. It is laid out here, when someone looks at it, so that a nightly run does not pay for that.

// Neighbours attract and random pairs repel, as in LargeVis (Tang et al. 2016), from the principal components.
function layOut({ x: startX, y: startY, neighbours }) {
  const [x, y] = [startX, startY].map((start) => start.map((value, word) => 15 * value + 1e-3 * Math.sin(word)));
  const N_ROUNDS = 200, N_REPELLED = 4;
  const limited = (force) => Math.max(-4, Math.min(4, force));
  let seed = 1;
  for (let round = 0; round < N_ROUNDS; round++) {
    const rate = 0.5 * (1 - round / N_ROUNDS);
    const push = (word, other, isNeighbour) => {
      const dx = x[word] - x[other], dy = y[word] - y[other], square = dx * dx + dy * dy;
      const force = (isNeighbour ? -2 : 2 / (0.01 + square)) / (1 + square);
      x[word] += rate * limited(force * dx);
      y[word] += rate * limited(force * dy);
    };
    neighbours.forEach((near, word) => near.forEach((other, rank) => {
      if (round % (1 + (rank >> 1))) return;  // nearer ones pull more often
      push(word, other, true);
      push(other, word, true);
      for (let count = 0; count < N_REPELLED; count++) {
        seed = (seed * 48271) % 2147483647;
        push(word, seed % x.length, false);
      }
    }));
  }
  return { x, y };
}

function showWords(maps) {
  let map = maps[0], chosen = map.first, view = null;
  const extent = (values) => {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return [low - 0.05 * (high - low), high + 0.05 * (high - low)];
  };

  // Of `words`, in order, those whose labels are in view and cover no earlier one.
  function legible(words, { x, y }, [[left, right], [bottom, top]]) {
    const { clientWidth, clientHeight } = byId("word-map"), taken = [];
    return words.filter((word) => {
      const across = (clientWidth * (x[word] - left)) / (right - left), up = (clientHeight * (y[word] - bottom)) / (top - bottom);
      const half = 6 + [...map.terms[word]].reduce((sum, letter) => sum + (letter > "\u1100" ? 6.5 : 3.7), 0);
      const isFree = across > half && across < clientWidth - half && up > 0 && up < clientHeight - 20
        && taken.every((other) => Math.abs(other.up - up) > 19 || Math.abs(other.across - across) > half + other.half);
      return isFree && taken.push({ across, up, half });
    });
  }

  function drawMap() {
    map.layout ??= layOut(map);
    const { x, y } = map.layout, ranges = view ?? [extent(x), extent(y)];
    const near = [chosen, ...map.neighbours[chosen]];
    const named = legible([...near, ...map.label_order], map.layout, ranges);
    const at = (words) => ({ x: words.map((word) => x[word]), y: words.map((word) => y[word]), customdata: words });
    const spelled = (words) => words.map((word) => asText(map.terms[word]));
    const dots = (words, marker) => ({ ...at(words), mode: "markers", marker, hovertext: spelled(words), hoverinfo: "text" });
    const labels = (words, textfont) => ({ ...at(words), mode: "text", text: spelled(words), textposition: "top center", textfont, hoverinfo: "skip" });
    const isNear = (word) => near.includes(word), isFar = (word) => !isNear(word);
    const [xaxis, yaxis] = ranges.map((range) => ({ visible: false, fixedrange: false, range: [...range] }));
    return draw("word-map", [
      dots(places(x).filter(isFar), { color: PALE, size: 4 }),
      dots(near, { color: "#f0a36e", size: near.map((word) => (word === chosen ? 11 : 7)) }),
      labels(named.filter(isFar), { size: 11, color: "#46525e" }),
      labels(named.filter(isNear), { color: ORANGE, weight: 700 }),
    ], { xaxis, yaxis, margin: { l: 0, r: 0, t: 0, b: 0 } });
  }

  function list(title, words, remark) {
    byId("word-title").replaceChildren(...title);
    byId("neighbours").replaceChildren(...words.map((word, place) => Object.assign(
      element("button", element("bdi", map.terms[word]), element("small", remark(place))), { onclick: () => choose(word, true) },
    )));
  }

  function choose(word, mayMove) {
    chosen = word;
    if (mayMove) view = null;
    list([element("bdi", map.terms[word]), " ", element("small", "neighbours and cosines")], map.neighbours[word], (place) => map.cosines[word][place].toFixed(2));
    return drawMap();
  }

  byId("word-search").oninput = ({ target }) => {
    const typed = target.value.trim().normalize("NFC"), lower = typed.toLowerCase();
    const exact = typed ? [typed, lower].map((term) => map.terms.indexOf(term)).find((word) => word >= 0) : chosen;
    if (exact !== undefined) return choose(exact, true);
    const alike = places(map.terms).filter((word) => map.terms[word].toLowerCase().includes(lower)).slice(0, 12);
    return list([alike.length ? "Terms that contain it" : "Not among the terms on this map"], alike, () => "");
  };
  byId("word-model").onchange = ({ target }) => {
    const term = map.terms[chosen];
    map = maps[target.selectedIndex];
    choose(map.terms.includes(term) ? map.terms.indexOf(term) : map.first, true);
  };
  choose(chosen).then((chart) => {
    chart.on("plotly_click", ({ points }) => choose(points[0].customdata));
    chart.on("plotly_doubleclick", () => choose(chosen, true));
    chart.on("plotly_relayout", (change) => {
      if (!("xaxis.range[0]" in change || "yaxis.range[0]" in change)) return;
      view = [chart.layout.xaxis.range, chart.layout.yaxis.range];
      drawMap();
    });
  });
}

if (data.words.length) showWords(data.words);
