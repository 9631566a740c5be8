// The machines, the connections between them, and which layers each one runs.

import { h, svg } from "../dom.js";
import { bytes, shortName } from "../format.js";

const MIB = 2 ** 20;

export function cluster({ nodes, peer_graph, active_node_id, not_joined }) {
  const ids = Object.keys(nodes).sort();
  const nodeCard = (id, index) => card(id, nodes[id], index + 1, id === active_node_id);
  const trouble = ({ address, reason }) =>
    h("p.remark", null, `${address} has not joined: ${reason}`);
  return [
    h(
      "div.cluster",
      null,
      ids.length > 1 && ring(ids, nodes, Object.values(peer_graph).flat()),
      h("ul.nodes", { "aria-label": "Nodes" }, ids.map(nodeCard)),
    ),
    not_joined.map(trouble),
  ];
}

/** Each node is a dial of its memory in use, under the number of its card. */
function ring(ids, nodes, edges) {
  const radius = Math.min(24, 170 / ids.length);
  const places = new Map(
    ids.map((id, index) => {
      const angle = (2 * Math.PI * (index - 0.5)) / ids.length;
      return [id, [100 + 70 * Math.sin(angle), 100 - 70 * Math.cos(angle)]];
    }),
  );
  const lines = edges.map(({ from_id, to_id, description }) => {
    const [[x1, y1], [x2, y2]] = [places.get(from_id), places.get(to_id)];
    return svg("line", { x1, y1, x2, y2 }, svg("title", null, description));
  });
  const dials = ids.map((id, index) => {
    const { name, memory, free_memory } = nodes[id];
    const used = {
      r: radius,
      pathLength: 1,
      "stroke-dasharray": `${1 - free_memory / (memory || 1)} 1`,
    };
    return svg(
      "g",
      { transform: `translate(${places.get(id)})` },
      svg("title", null, name),
      svg("circle", { r: radius }),
      svg("circle.used", used),
      svg("text", null, index + 1),
    );
  });
  const label = `${ids.length} nodes and their connections`;
  return svg(
    "svg.ring",
    { viewBox: "0 0 200 200", role: "img", "aria-label": label },
    lines,
    dials,
  );
}

function card(id, { name, model, chip, memory, free_memory, layers }, place, isOwn) {
  return h(
    "li.node",
    { "data-key": id },
    h(
      "h3",
      null,
      h("span.place", null, place),
      h("span", { title: id }, name),
      isOwn && h("span.tag", null, "This server"),
    ),
    h(
      "p.facts",
      null,
      `${chip} · ${model} · ${bytes(free_memory * MIB)} free of ${bytes(memory * MIB)}`,
    ),
    layers.length ? layers.map(strip) : h("p.facts", null, "It runs no model now."),
  );
}

/** A cell for each layer of the model, with this node's lit. */
function strip({ model_id, start_layer: first, end_layer: last, n_layers: count }) {
  const isPart = count > 0 && last - first + 1 < count;
  const words = isPart
    ? `Layers ${first + 1} to ${last + 1} of ${count}`
    : count
      ? `All ${count} layers`
      : "All layers";
  const cells = Array.from({ length: count || 1 }, (_, at) =>
    h(at >= first && at <= last ? "i.lit" : "i"),
  );
  return h(
    "div.layers",
    null,
    h("span", { title: model_id }, shortName(model_id)),
    h("small", null, words),
    h("div", { "aria-hidden": "true" }, cells),
  );
}
