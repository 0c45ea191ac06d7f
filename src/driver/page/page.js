// The sections of the page, from the data that Page.cpp has gathered.

const data = JSON.parse(document.getElementById("data").textContent);

const NAME = { key: "name", title: "Name" }, KIND = { key: "kind", title: "Kind" };
const TIME = { key: "time", title: "Time", text: timeText };
const WORK = { key: "work", title: "Work", text: workText };
const WEIGHTS = { key: "weights", title: "Weights", text: bytesText };
const RESULT = { key: "result", title: "Result", text: bytesText };
const ERROR = { key: "error", title: "Error", text: errorText };
const FED = {
  seeded: "seeded random inputs", sample: "one calibration sample", given: "the inputs of --inputs",
};

function overview({ layers, outputs, memory, runs }) {
  const errors = (key) => outputs.map((output) => output[key]).filter((error) => error != null);
  const worst = (key) => errors(key).length > 0 && errorText(Math.max(...errors(key)));
  const peak = greatest(memory.steps.map((step) => step.bytes));
  const cards = [
    ["Size of the files", bytesText(data.bytes)],
    ["Work", runs > 0 && workText(sum(layers.map((layer) => layer.work)))],
    data.arena ? ["Arena", bytesText(data.arena)] : ["Activations", peak > 0 && bytesText(peak)],
    ["Time in the interpreter", runs > 0 && timeText(sum(layers.map((layer) => layer.time)))],
    worst("sampled") ? ["Error on the samples", worst("sampled")] : ["Error", worst("error")],
  ];
  const card = ([term, value]) => value && html("div", {}, html("dt", {}, term), html("dd", {}, value));
  const line = (kind, label) => (text) =>
    html("p", { class: kind }, label && html("b", {}, label), isolated(text));
  return [html("dl", {}, cards.map(card)), data.warnings.map(line("warning", "Warning: ")),
    data.assumptions.map(line("remark", "Assumes: ")), data.notes.map(line("remark"))];
}

function ports({ inputs, outputs, fed, whyNoError, whyNoTime }) {
  const rows = [...inputs.map((port) => ({ ...port, kind: "input" })),
    ...outputs.map((port) => ({ ...port, kind: "output" }))];
  const sampled = { key: "sampled", title: "Error on the samples", text: errorText };
  const { samples, tried } = data.quantization, why = whyNoTime || whyNoError;
  return section("ports", "Inputs and outputs",
    remark(why ? ["Errors were not measured: ", isolated(why), "."]
      : "An error is the size of the difference from the source's output, over the size of that " +
        `output. Both models ran in lathe's interpreter, on ${FED[fed]}.`,
      samples > 0 && ` The quantizer measured its own on ${tried} of ${counted(samples, "sample")}.`),
    table("port-table", [KIND, NAME, { key: "type", title: "Type" }, ERROR, sampled], rows));
}

// Returns the section, and a function that shows a layer in it.
function graphs({ before, after, layers }) {
  const byName = new Map(layers.map((layer) => [layer.name, layer]));
  const bySource = new Map(layers.map((layer) => [layer.source, layer]));
  // JAX gives many ops one name, and it then tells none of them.
  const sourceOps = before.graphs.flatMap(({ nodes }) => nodes).filter(([role]) => role === "op");
  const namesakes = Map.groupBy(sourceOps, ([, , name]) => name);
  const ifUnique = (name) => (namesakes.get(name)?.length === 1 ? name : null);
  const figures = [TIME, ERROR, WEIGHTS, RESULT].filter(({ key }) => layers.some((one) => one[key]));
  const details = html("p", { id: "details" }, "Click an op to see it in both graphs.");
  let tint, most;
  const tintBy = (index) => {
    tint = figures[index]?.key;
    most = greatest(layers.map((layer) => layer[tint]));
  };
  tintBy(0);

  function describe(node, layer) {
    const known = [TIME, WORK, WEIGHTS, RESULT, ERROR].filter(({ key }) => layer?.[key] != null);
    details.replaceChildren(html("span", {},
      html("b", {}, isolated(node.kind)), " ", isolated(node.name), " ", node.type,
      known.map(({ key, title, text }) => ` · ${title.toLowerCase()} ${text(Number(layer[key]))}`),
      layer?.source != null && [" against the source's ", isolated(layer.source)]));
  }
  const source = new GraphView("before", `Before: ${data.sourceKind}`, before, (node) => {
    const layer = bySource.get(ifUnique(node.name)) ?? byName.get(ifUnique(node.name));
    const became = written.find(layer?.name);
    describe(became ?? node, became && layer);
  });
  const pick = (node) => {
    const layer = node.role === "op" ? byName.get(node.name) : null;
    source.find(ifUnique(layer?.source ?? node.name));
    describe(node, layer);
  };
  const written = new GraphView("after", `After: ${data.format}`, after, pick,
    (name) => Math.min(1, byName.get(name)?.[tint] / most) || 0);
  const tints = choice("Tint", figures.map(({ title }) => title.toLowerCase()), 0, (index) => {
    tintBy(index);
    written.draw();
  });
  const element = section("graphs", "Graph",
    remark("The ops as each file has them, without their constants.",
      figures.length > 0 && [" The written ones are tinted by ", tints]),
    html("div", { class: "pair" }, source.element, written.element), details);
  return [element, ({ name }) => {
    const node = written.find(name);
    if (!node) return;
    pick(node);
    element.scrollIntoView();
  }];
}

function layerSection({ layers, runs, fed, whyNoTime, whyNoError }, show) {
  return section("layers", "Layers",
    remark(whyNoTime ? ["The written model was not run: ", isolated(whyNoTime), "."]
      : `Time is the least of ${runs} runs of the written file in lathe's interpreter, on the ` +
        "machine that converted it. That computes quantized layers in floats, and is no device's " +
        "runtime, so read it as a rough guide. Work is two FLOPs for each multiplication in a " +
        "product or a convolution."),
    !whyNoTime && !whyNoError && remark(
      "A layer's error is that of its result against the source's tensor with the nearest values, " +
      `on ${FED[fed]}. It includes the errors of the layers before it, and is estimated to within ` +
      "about a tenth of itself. A layer has none if the source has no such tensor.",
      data.mode && " Where the quantizer has rescaled channels, the float tensor is rescaled too."),
    [TIME, WEIGHTS, RESULT, ERROR].map((figure) => columnChart(figure, layers, show)),
    table("layer-table", [NAME, KIND, TIME, WORK, WEIGHTS, RESULT, ERROR], layers, { onPick: show }));
}

function quantizing({ layers }) {
  if (!layers.length) return null;
  const name = { ...NAME, mark: (layer) => layer.float && html("small", {}, "kept in float") };
  const error = { ...ERROR, title: "Error alone", mark: (layer) => layer.group > 1 && "≤ " };
  return section("quantizing", "What quantizing each layer costs",
    remark("The error of the worst output on the samples, when that layer alone is quantized.",
      layers.some((layer) => layer.group > 1) && " With ≤, it is that of several neighbours together.",
      layers.some((layer) => layer.float) && " A layer that is kept in float does not cause it."),
    columnChart(error, layers),
    table("cost-table", [name, KIND, error, WEIGHTS], layers, { sortedBy: "error" }));
}

function memorySection({ memory: { method, steps, blocks } }, show) {
  if (!steps.length) return null;
  return section("memory", "Memory over time", remark(method),
    columnChart({ key: "bytes", title: "In use", text: bytesText }, steps, show),
    blocks.length > 0 && arenaChart(blocks, steps.length));
}

function deviceSection({ devices }, show) {
  const columns = [NAME, KIND, { key: "types", title: "Types" }, { key: "reason", title: "Why" }];
  const verdict = (id, title, text, ops = []) => html("div", { id }, html("h3", {}, title),
    html("p", { class: "verdict" }, text),
    ops.length > 0 && table(`${id}-table`, columns, ops, { onPick: show }));
  const { device, delegate, outside, partitions, floatOps } = data;
  const other = ({ name, refusal, ops, arena }) => verdict(name, `--device ${name}`,
    refusal ? ["Would be refused: ", isolated(refusal)]
      : `Would convert${arena ? `, for an arena of ${bytesText(arena)}` : ""}.`, ops);
  return section("devices", "What falls off the device",
    !device && remark(`Nothing: each op has a form in ${data.format}, which has no devices.`),
    device && device !== "cpu" && verdict(device, `--device ${device}`, "The whole file runs there."),
    delegate && verdict("delegate", `${delegate}, on the CPU`,
      `It runs ${counted(partitions, "partition")}, and leaves ` +
      `${counted(outside.length, "operator")} to the runtime's own kernels.`, outside),
    floatOps.length > 0 && verdict("float", "Integers",
      `${counted(floatOps.length, "operator")} of the quantized model stayed in float.`, floatOps),
    devices.map(other),
    devices.length > 0 &&
      remark("For another device, this is what converting the written file for it would say."));
}

const main = html("main");
function showSignature(index) {
  const signature = data.signatures[index], [graphSection, show] = graphs(signature);
  main.replaceChildren();
  fill(main, {}, [overview(signature), ports(signature), graphSection, layerSection(signature, show),
    quantizing(data.quantization), memorySection(signature, show), deviceSection(signature, show)]);
}

document.title = data.output;
fill(document.body, {}, [html("header", {}, html("h1", {}, isolated(data.output)),
  remark(`${data.format}, ${data.contents}, from `, isolated(data.source),
    data.mode && `, quantized to ${data.mode}`, ".",
    data.signatures.length > 1 &&
      [" Signature: ", choice("Signature", data.signatures.map(({ key }) => key), 0, showSignature)])),
  main]);
showSignature(0);
