const RESPONSE_PAGE_SIZE = 20;

function initResponseBrowser(responses) {
  const filterKeys = ["generator", "method", "outcome"];
  const getDistinctValues = (key) => [...new Set(responses.map((row) => row[key]))];
  const filterOptions = filterKeys.map((key) => [key, ["all", ...getDistinctValues(key)]]);
  const hasMultipleSeeds = getDistinctValues("seed").length > 1;
  for (const row of responses) {
    const versions = [0, 1].map((index) => row.segments.map((segment) => segment[index]).join(""));
    row.searchText = [row.prompt, ...versions].join("\n").toLowerCase();
  }
  let matches = [];
  let filteredOutCount = 0;

  function appendNextPage() {
    const list = getElement("responses");
    const rows = matches.slice(list.childElementCount, list.childElementCount + RESPONSE_PAGE_SIZE);
    list.append(...rows.map((row) => createResponseItem(row, hasMultipleSeeds)));
    const isComplete = list.childElementCount === matches.length;
    getElement("more").hidden = isComplete;
    getElement("count").textContent = [
      `${matches.length} of ${responses.length} responses`,
      isComplete ? "" : `, of which the first ${list.childElementCount} are shown`,
      filteredOutCount ? `. The filters hide ${filteredOutCount} more with these words.` : "",
    ].join("");
  }

  getElement("more").onclick = appendNextPage;
  bindControls("sentences", [...filterKeys, "search"], () => {
    const filters = filterOptions.map(([key, values]) => [key, populateSelect(key, values, "replaced")]);
    getElement("search").value = queryParams.get("search") ?? "";
    const terms = getElement("search").value.toLowerCase().match(/\S+/g) ?? [];
    const searchMatches = responses.filter((row) => terms.every((term) => row.searchText.includes(term)));
    matches = searchMatches.filter((row) => filters.every(([key, value]) => value === "all" || value === row[key]));
    filteredOutCount = terms.length ? searchMatches.length - matches.length : 0;
    getElement("responses").replaceChildren();
    appendNextPage();
  });
}

function createResponseItem(row, showSeed) {
  const nodes = row.segments.flatMap(([before, after]) =>
    (before === after ? before : [createElement("del", before), createElement("ins", after)]));
  const seed = showSeed ? `, seed ${row.seed}` : "";
  const label = createElement("b", `Generator ${row.generator}${seed}, method ${row.method}: ${row.outcome}.`);
  const item = createElement("li", createElement("small", row.prompt && `Prompt: ${row.prompt}`),
    createElement("p", ...nodes), createElement("small", label, " ", row.evidence));
  item.dataset.outcome = row.outcome;
  return item;
}

initialRenders.push(decompressJson(readEmbeddedJson("response-data")).then(initResponseBrowser));
