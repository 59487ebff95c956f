// Text from models and users is only inserted as text nodes, or as images that cannot run scripts.
"use strict";

const getElement = (id) => document.getElementById(id);
const readEmbeddedJson = (id) => JSON.parse(getElement(id).textContent);

function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

async function decompressJson(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// The controls' values are stored in the URL, so that links, reloads and Back preserve them.
let queryParams = new URLSearchParams(location.search);

// Call `render` now, and whenever the URL or one of the controls in `controlIds` changes.
function bindControls(anchorId, controlIds, render) {
  for (const control of controlIds.map(getElement)) {
    control.addEventListener(control.type === "search" ? "input" : "change", () => {
      for (const id of controlIds) queryParams.set(id, getElement(id).value);
      render();
      history.replaceState(history.state, "", `?${queryParams}#${anchorId}`);
    });
  }
  addEventListener("popstate", () => {
    queryParams = new URLSearchParams(location.search);
    render();
  });
  return render();
}

function populateSelect(id, values, defaultValue) {
  getElement(id).replaceChildren(...values.map((value) => new Option(value, value)));
  return selectValue(id, values, defaultValue);
}

// Select and return the URL's value if `values` has it, else `defaultValue`, else the first value.
function selectValue(id, values, defaultValue) {
  const candidates = [queryParams.get(id), defaultValue, values[0]];
  return (getElement(id).value = candidates.find((value) => values.includes(value)));
}

// Each study's script adds a promise. Native scroll restoration runs before these resolve, while
// the page is still too short, so the position is restored again afterward.
const initialRenders = [];
const detailsElements = [...document.querySelectorAll("details")];

function restoreViewState() {
  if (history.state) {
    detailsElements.forEach((details, index) => { details.open = history.state.openStates[index]; });
    scrollTo(0, history.state.scrollY);
  }
  for (const type of ["scrollend", "beforeunload"]) addEventListener(type, saveViewState);
}

function saveViewState() {
  history.replaceState({ scrollY, openStates: detailsElements.map(({ open }) => open) }, "");
}

// Expand all tables for printing, and collapse them again afterward.
addEventListener("beforeprint", () => {
  const collapsed = detailsElements.filter(({ open }) => !open);
  for (const details of collapsed) details.open = true;
  addEventListener("afterprint", () => collapsed.forEach((details) => { details.open = false; }), { once: true });
});

for (const form of document.forms) form.onsubmit = () => false;
