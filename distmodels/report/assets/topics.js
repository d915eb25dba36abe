"use strict";
// The topic map, with terms ranked by relevance (Sievert and Shirley 2014).

function showTopics({ topics, n_terms: nTerms }) {
  const rows = [...document.querySelectorAll("#topic-table tr[data-topic]")];
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  let chosen = 0;

  function drawMap() {
    const scale = Math.min(190, 80 / Math.sqrt(Math.max(...topics.map((topic) => topic.share))));
    const isChosen = places(topics).map((place) => place === chosen);
    return draw("topic-map", [{
      x: topics.map((topic) => topic.x),
      y: topics.map((topic) => topic.y),
      mode: "markers+text",
      text: topics.map((topic) => String(topic.id)),
      hovertext: topics.map((topic) => asText(`${topic.id}: ${topic.terms.slice(0, 5).join(", ")}`)),
      hoverinfo: "text",
      marker: {
        size: topics.map((topic) => Math.max(8, scale * Math.sqrt(topic.share))),
        color: isChosen.map((is) => (is ? "#f0a36e" : PALE)),
        line: { color: isChosen.map((is) => (is ? ORANGE : BLUE)), width: 1 },
        opacity: 0.75,
      },
    }], { xaxis: { visible: false }, yaxis: { visible: false } });
  }

  function drawTerms() {
    const { terms, chances, overall, share } = topics[chosen];
    const weight = Number(byId("relevance").value);
    const relevance = (place) => Math.log(chances[place]) - (1 - weight) * Math.log(overall[place]);
    const top = places(terms).sort((a, b) => relevance(b) - relevance(a)).slice(0, nTerms);
    const bars = (name, color, size) => ({
      type: "bar", orientation: "h", name, marker: { color }, y: places(top), x: top.map((place) => 1e4 * size(place)),
      hovertemplate: `%{x:.3~r} ${name}<extra></extra>`,
    });
    byId("relevance-value").textContent = `λ = ${weight.toFixed(1)}`;
    draw("topic-terms", [
      bars("in the whole corpus", PALE, (place) => overall[place]),
      bars("from this topic", ORANGE, (place) => share * chances[place]),
    ], {
      ...legendAbove,
      barmode: "overlay",
      xaxis: titled("in 10,000 tokens"),
      yaxis: { ...labelled(top.map((place) => terms[place])), autorange: "reversed" },
    });
  }

  function choose(place) {
    chosen = place;
    const { id, share, documents } = topics[place];
    byId("topic-title").replaceChildren(`Topic ${id} `, element("small", `${percent(share)} of the corpus`));
    byId("topic-documents").replaceChildren(...documents.map((typical) => {
      const about = element("small", element("bdi", typical.id), ` · ${percent(typical.score)} this topic`);
      return Object.assign(element("div", about, element("bdi", typical.excerpt ?? "")), { className: "document" });
    }));
    rows.forEach((row, other) => row.classList.toggle("chosen", other === place));
    drawTerms();
    return drawMap();
  }

  rows.forEach((row, place) => {
    row.onclick = () => {
      choose(place);
      byId("topics").scrollIntoView({ behavior: "smooth" });
    };
    row.onkeydown = (event) => event.key === "Enter" && row.click();
  });
  byId("relevance").oninput = drawTerms;
  choose(0).then((map) => map.on("plotly_click", ({ points }) => choose(points[0].pointNumber)));
}

if (data.topics) showTopics(data.topics);
