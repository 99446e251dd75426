// Keys and small conveniences. Every page works without them.
"use strict";

const rows = [...document.querySelectorAll("tr:not(.held) [data-row]")];
const form = document.querySelector("#verdict:has([name=verdict])");
const TEXT_FIELDS = "textarea, select, input:not([type=radio], [type=checkbox])";
const WORD_MILLISECONDS = 1000; // between the letters of one word
const letterKeys = document.getElementById("letter-keys");
let isSending = false;
let isTabbing = false;
let flip = null; // the key that last changed a chosen verdict, and when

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

function chosen() {
  return form?.elements.verdict.value;
}

function clearVerdict() {
  for (const radio of form.elements.verdict) radio.checked = false;
}

function use(control) {
  isTabbing = false;
  if (control.disabled) clearVerdict(); // or an earlier choice would seem to be this one
  if (control.closest(".decline")) form.elements.verdict.value = "decline";
  control.focus();
  if (!control.matches(TEXT_FIELDS)) control.click();
}

// Once a verdict is chosen, people start on the note without asking for it.
function startsNote({ key, target, timeStamp }, control) {
  if (!chosen() || !form.contains(target) || !/^[\p{L}\d]$/u.test(key) || key === "w") return false;
  const { note } = form.elements;
  const isReason = control?.closest(".decline");
  if (isReason && key !== "o") {
    if (chosen() === "decline") return false;
    clearVerdict(); // the number may be a reason for a decline, so the reviewer must choose again
  } else if (flip && timeStamp - flip.at < WORD_MILLISECONDS) {
    // "docs" after an approval may be a word or a decline, so the reviewer must choose again.
    clearVerdict();
    note.value += flip.key;
  } else if (key === "d" && !control.checked) {
    // No letter ever turns a decline into an approval.
    flip = { key, at: timeStamp };
    return false;
  } else if (isReason && chosen() === "decline") {
    return false;
  }
  note.focus();
  note.selectionStart = note.value.length;
  return true;
}

document.addEventListener("pointerdown", () => (isTabbing = false));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isChord = event.ctrlKey || event.metaKey;
  if (key === "Tab") isTabbing = true;
  if (event.isComposing || event.altKey) return;
  if (form && isChord && key === "Enter" && !target.closest("header, a")) {
    // A key that is held down must not go on to decide the next case.
    if (!event.repeat) form.requestSubmit();
  } else if (key.startsWith("Arrow") && target.name === "verdict" && !isTabbing) {
    // Whoever chose by letter or by mouse means to scroll.
    scrollBy(0, { ArrowDown: 40, ArrowUp: -40 }[key] ?? 0);
  } else if (key === "Escape" && target.matches("input, textarea, select")) {
    target.blur();
  } else if (isChord || !letterKeys?.checked || target.matches(TEXT_FIELDS)) {
    return;
  } else if (rows.length && (key === "j" || key === "k")) {
    moveInList(key === "j" ? 1 : -1);
  } else {
    const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (!event.repeat && startsNote(event, control)) return;
    if (!control) return;
    if (!event.repeat) use(control);
    if (form) keepDraft();
  }
  event.preventDefault();
});

// A draft stays in this tab, under its case, the verdicts that stood and the reviewer's name.
function keepDraft() {
  const typed = new FormData(form);
  typed.delete("csrf");
  sessionStorage[form.dataset.draft] = new URLSearchParams(typed);
}

function restoreDraft() {
  if (!sessionStorage[form.dataset.draft]) return;
  const draft = new URLSearchParams(sessionStorage[form.dataset.draft]);
  for (const field of form.querySelectorAll("textarea, [name=amount]")) field.value = draft.get(field.name);
  // On a fresh visit an old choice must not be there already, for a second Ctrl+Enter to send.
  const isBack = performance.getEntriesByType("navigation")[0].type !== "navigate";
  for (const box of form.querySelectorAll(`[name=ticked]${isBack ? ", [name=verdict]:enabled" : ""}`)) {
    box.checked = draft.getAll(box.name).includes(box.value);
  }
}

const decided = document.querySelector("[data-decided]")?.dataset.decided;
for (const name of Object.keys(sessionStorage)) {
  if (decided && name.startsWith(decided) && name !== form?.dataset.draft) delete sessionStorage[name];
}
document.querySelector(".who")?.addEventListener("submit", () => sessionStorage.clear());

if (form) {
  // At pageshow, since a browser that goes back resets the form after the script has run.
  window.addEventListener("pageshow", () => {
    isSending = false;
    if (!("posted" in form.dataset)) restoreDraft();
  });
  form.addEventListener("input", ({ target }) => {
    if (target.closest(".decline") && !chosen()) form.elements.verdict.value = "decline";
    keepDraft();
  });
  form.addEventListener("submit", () => (isSending = true));
  window.addEventListener("beforeunload", (event) => {
    const texts = [...form.querySelectorAll("textarea")];
    if (!isSending && texts.some((text) => text.value !== text.defaultValue)) event.preventDefault();
  });
}
