// The little that htmx and plain HTML do not do: the rows and suggestions of the proposal form, and confirmations.

const closeSuggestions = () => document.querySelectorAll(".suggestions").forEach((list) => list.replaceChildren());
const refreshPreview = () => htmx.trigger("#proposal", "picked");

function showExample(row) {
  const example = row.querySelector("[name=kind]").selectedOptions[0].dataset.example;
  const input = row.querySelector("[name=to]");
  input.placeholder = example;
  input.closest("label").hidden = !example;
  if (!example) input.value = "";
}

function addChange() {
  const row = document.querySelector(".change-row").cloneNode(true);
  row.querySelectorAll("input").forEach((input) => (input.value = ""));
  document.getElementById("changes").append(row);
  htmx.process(row);
  showExample(row);
  row.querySelector("[name=asset]").focus();
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) event.preventDefault();
  if (button?.dataset.pick) {
    const input = button.closest(".picker").querySelector("input");
    input.value = button.dataset.pick;
    input.focus();
    refreshPreview();
  }
  closeSuggestions();
  if (button?.id === "add-change") addChange();
  if (button?.matches(".change-row .remove")) {
    button.closest(".change-row").remove();
    refreshPreview();
  }
});

document.addEventListener("input", (event) => {
  if (event.target.matches(".change-row [name=kind]")) showExample(event.target.closest(".change-row"));
});

document.addEventListener("keydown", (event) => {
  const picker = event.target.closest(".picker");
  if (!picker) return;
  const stops = [...picker.querySelectorAll("input, button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    stops[stops.indexOf(event.target) + step]?.focus();
  } else if (event.key === "Escape" || (event.key === "Enter" && event.target === stops[0])) {
    // Enter while searching must not send the request to its owners.
    stops[0].focus();
    closeSuggestions();
  } else {
    return;
  }
  event.preventDefault();
});

document.addEventListener("focusin", (event) => event.target.closest(".picker") || closeSuggestions());
// Suggestions that arrive after the reader has moved on would cover the form.
document.addEventListener("htmx:afterSwap", () => document.activeElement.closest(".picker") || closeSuggestions());

document.querySelectorAll(".change-row").forEach(showExample);
document.querySelectorAll(".picture").forEach((picture) => {
  const centre = picture.querySelector(".centre").getBoundingClientRect();
  const frame = picture.getBoundingClientRect();
  picture.scrollBy(centre.x + centre.width / 2 - frame.x - frame.width / 2, centre.y - frame.y - frame.height / 2);
});
