function initScriptBrowser({ scenarios, defaultMethod }) {
  const names = scenarios.map(({ name }) => name);
  for (const [label, isNovel] of [["Test scenarios", false], ["Novel scenarios", true]]) {
    const options = scenarios.filter((entry) => entry.isNovel === isNovel).map(({ name }) => new Option(name, name));
    if (options.length) getElement("scenario").append(Object.assign(createElement("optgroup", ...options), { label }));
  }

  return bindControls("scripts", ["scenario", "system", "sample"], async () => {
    const scenario = scenarios[names.indexOf(selectValue("scenario", names))];
    const scriptsBySystem = new Map(await decompressJson(scenario.systems));
    if (scenario.name !== getElement("scenario").value) return; // the selection changed during the await
    const systems = [...scriptsBySystem.keys()];
    const defaultSystem = systems.findLast((label) => label.includes(`method ${defaultMethod},`));
    const scripts = scriptsBySystem.get(populateSelect("system", systems, defaultSystem));
    const selectedSample = populateSelect("sample", scripts.map(({ sample }) => sample));
    renderScenarioWarnings(scenario);
    getElement("final").replaceChildren(...scripts.map(createFinalScriptCard));
    await renderStages(scripts.find(({ sample }) => sample === selectedSample));
  });
}

function renderScenarioWarnings({ name, isNovel }) {
  const requestedName = queryParams.get("scenario") ?? name;
  getElement("novel").hidden = !isNovel;
  Object.assign(getElement("unknown-scenario"), {
    hidden: requestedName === name,
    textContent: `This run has no scenario “${requestedName}”, so the page shows “${name}”.`,
  });
}

function createFinalScriptCard({ sample, stages }) {
  const [, lines] = stages.at(-1);
  const events = lines.filter(([, change]) => change !== "removed").map(([event]) => event);
  return createCard(`Sample ${sample}`, events.map((event) => createElement("li", event)));
}

async function renderStages({ stages, selectionNotes, partialOrderSvg }) {
  getElement("stages").replaceChildren(...stages.map(([stage, lines], index) => {
    const card = index === 0 || lines.some(([, change]) => change)
      ? createCard(stage, lines.map(createEventItem))
      : createCard(stage, [], "No event changed.");
    if (Object.hasOwn(selectionNotes, stage)) card.append(createElement("p", selectionNotes[stage]));
    return card;
  }));
  getElement("partial-order").hidden = !partialOrderSvg;
  if (!partialOrderSvg) return;
  const image = getElement("partial-order").querySelector("img");
  image.src = `data:image/svg+xml,${encodeURIComponent(partialOrderSvg)}`;
  await Promise.allSettled([image.decode()]); // it rejects if a later selection replaces the image
}

function createCard(title, items, placeholder = "No events.") {
  const body = items.length ? createElement("ol", ...items) : createElement("p", placeholder);
  return createElement("section", createElement("h4", title), body);
}

function createEventItem([event, change, note]) {
  const item = createElement("li", change === "removed" ? createElement("s", event) : event);
  if (change) {
    item.append(createElement("small", note));
    item.dataset.change = change;
  }
  return item;
}

initialRenders.push(initScriptBrowser(readEmbeddedJson("script-data")));
