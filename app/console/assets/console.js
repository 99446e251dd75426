// Keys and small conveniences. Every page works without them.
"use strict";

const rows = [...document.querySelectorAll("[data-row]")];
const verdict = document.getElementById("verdict");
const TEXT_FIELDS = "textarea, select, input:not([type=radio], [type=checkbox])";
const letterKeys = document.getElementById("letter-keys");
let isSending = false;

for (const hint of document.querySelectorAll(".keys, kbd")) hint.hidden = false;

// They get in the way of speech input and screen readers, so they can be turned off.
if (letterKeys) {
  letterKeys.checked = localStorage.letterKeys !== "false";
  letterKeys.addEventListener("change", () => (localStorage.letterKeys = letterKeys.checked));
}

function moveInList(step) {
  const at = rows.indexOf(document.activeElement);
  rows[Math.max(0, Math.min(at + step, rows.length - 1))].focus();
}

function use(control) {
  if (control.closest(".decline")) verdict.elements.verdict.value = "decline";
  control.focus();
  if (!control.matches(TEXT_FIELDS)) control.click();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isChord = event.ctrlKey || event.metaKey;
  if (event.isComposing || event.altKey) return;
  if (verdict && isChord && key === "Enter" && !target.closest("header, a")) {
    // A key that is held down must not go on to decide the next case.
    if (!event.repeat) verdict.requestSubmit();
  } else if (key === "Escape" && target.matches(TEXT_FIELDS)) {
    target.blur();
  } else if (isChord || !letterKeys?.checked || target.matches(TEXT_FIELDS)) {
    return;
  } else if (rows.length && (key === "j" || key === "k")) {
    moveInList(key === "j" ? 1 : -1);
  } else {
    const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (!control) return;
    if (!event.repeat) use(control);
  }
  event.preventDefault();
});

verdict?.addEventListener("submit", () => (isSending = true));

window.addEventListener("beforeunload", (event) => {
  const hasText = verdict && (verdict.elements.note.value || verdict.elements.words.value);
  if (hasText && !isSending) event.preventDefault();
});
