"use strict";
// What every chart shares, and the charts that only show numbers.

const data = JSON.parse(document.getElementById("data").textContent);
const [INK, BLUE, PALE, ORANGE, LINE] = ["#1f2933", "#2f6db5", "#c5d6ea", "#c9560c", "#e3e7ec"];
const byId = (id) => document.getElementById(id);
const places = (list) => list.map((_, place) => place);

// Plotly reads some HTML in its labels, links included.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// Labels go on numbered ticks, since Plotly would take "2020" for a number and merge labels that read alike.
const labelled = (labels) => ({ tickvals: places(labels), ticktext: labels.map(asText), showgrid: false });
const titled = (text) => ({ title: { text, standoff: 8 } });
const counting = (text, numbers) => ({ ...titled(text), ...(Math.max(...numbers) - Math.min(...numbers) < 9 && { dtick: 1 }) });

function draw(target, traces, { xaxis, yaxis, ...layout }) {
  const axis = { gridcolor: LINE, zeroline: false, automargin: true, fixedrange: true, ticklabelstandoff: 5 };
  return Plotly.react(target, traces, {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK },
    margin: { l: 10, r: 10, t: 10, b: 10 },
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", bordercolor: LINE, font: { color: INK } },
    showlegend: false,
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...layout,
  }, { displayModeBar: false, responsive: true, showTips: false, doubleClick: false });
}

const line = (x, y, more) => ({
  x, y, mode: x.length < 30 ? "lines+markers" : "lines", line: { color: BLUE }, hovertemplate: "%{x}: %{y:.4~g}<extra></extra>", ...more,
});
const legendAbove = { showlegend: true, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" } };

function drawFrequencies({ ranks, counts, terms }) {
  const hover = { text: terms.map(asText), hovertemplate: "%{text}: %{y:,} times<extra></extra>" };
  draw("frequencies", [line(ranks, counts, hover)], {
    xaxis: { ...titled("terms, by rank"), type: "log", dtick: 1 },
    yaxis: { ...titled("count"), type: "log", dtick: 1 },
  });
}

function drawSpectrum({ values, explained }) {
  draw("singular-values", [
    line(places(values), values, { name: "singular value" }),
    line(places(values), explained, { name: "variance explained so far", yaxis: "y2", line: { color: "#8794a1", dash: "dot" } }),
  ], {
    ...legendAbove,
    xaxis: counting("component", places(values)),
    yaxis: { rangemode: "tozero" },
    yaxis2: { overlaying: "y", side: "right", tickmode: "auto", tickformat: ".0%", rangemode: "tozero", showgrid: false, zeroline: false, ticklabelstandoff: 5, automargin: true, fixedrange: true },
  });
}

function drawConfusion({ labels, counts, totals }) {
  const cell = Math.max(22, Math.min(100, 480 / labels.length));
  const room = 60 + 6.5 * Math.max(...labels.map((label) => label.length));
  const side = cell * labels.length + room;
  Object.assign(byId("confusion").style, { height: `${side}px`, maxWidth: `${side + 30}px`, margin: "auto" });
  draw("confusion", [{
    type: "heatmap",
    z: counts.map((row, place) => row.map((count) => count / (totals[place] || 1))),
    zmin: 0, zmax: 1, colorscale: [[0, "#f4f6f8"], [0.15, PALE], [1, BLUE]], showscale: false, xgap: 2, ygap: 2,
    text: counts.map((row) => row.map((count) => (count ? String(count) : ""))),
    texttemplate: "%{text}",
    textfont: { size: 12 },
    hovertext: counts.map((row, place) => row.map((count, other) => asText(`${count} of ${labels[place]} taken for ${labels[other]}`))),
    hoverinfo: "text",
  }], {
    xaxis: { ...labelled(labels), ...titled("predicted"), ticks: "" },
    yaxis: { ...labelled(labels), ...titled("true"), ticks: "", autorange: "reversed" },
  });
}

function drawCurves(curves) {
  // Every chart takes its place in the grid before any is measured.
  const charts = curves.map(({ model, measure }) => {
    const chart = Object.assign(element("div"), { className: "chart low" });
    byId("curves").append(element("div", element("h3", `${model} `, element("small", measure)), chart));
    return chart;
  });
  curves.forEach(({ x, y, unit, measure }, place) => draw(charts[place], [line(x, y)], {
    xaxis: counting(unit, x),
    yaxis: measure === "residual" ? { type: "log", tickformat: ".1~g", nticks: 4 } : {},
  }));
}

function drawSeconds(stages) {
  const seconds = stages.map(([, taken]) => taken);
  byId("seconds").style.height = `${30 + 26 * stages.length}px`;
  draw("seconds", [{
    type: "bar", orientation: "h", x: seconds, y: places(stages), marker: { color: BLUE }, hoverinfo: "skip",
    text: seconds.map((taken) => taken.toFixed(1)), textposition: "outside", cliponaxis: false,
  }], {
    margin: { l: 10, r: 50, t: 4, b: 4 },
    xaxis: { visible: false },
    yaxis: { ...labelled(stages.map(([stage]) => stage)), autorange: "reversed" },
  });
}

drawFrequencies(data.frequencies);
if (data.lsa) drawSpectrum(data.lsa);
if (data.confusion) drawConfusion(data.confusion);
drawCurves(data.curves);
drawSeconds(data.seconds);
