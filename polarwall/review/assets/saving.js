// Sends the reader's changes one after another. The page shows each at once, and the saved study when none is left.

const OUT_OF_DATE = 409;
const NEEDS_CONSENT = 428;
const NO_ANSWER = "polarwall is not answering. Your earlier edits are safe: run `polarwall review` again to go on.";
const REPLACED = "That section was replaced while an earlier edit was being saved.";

class Saver {
  saved = DATA; // The server's last word: its study, revision, edits and grades.
  finished = false;
  #waiting = []; // The first is on its way.
  #working = false;
  #lastWasRefused = false;

  constructor(viewer) {
    this.viewer = viewer;
    this.#showStanding();
    addEventListener("beforeunload", (event) => this.#waiting.length && event.preventDefault());
  }

  /** The edits that Undo would take back, saved or not, each with its `action` and the `centre` of its section. */
  get edits() {
    const edits = [...this.saved.edits];
    for (const change of this.#waiting) change.route === "undo" ? edits.pop() : edits.push(change);
    return edits;
  }

  /**
   * Gives the status of the server's answer. `bodyOf` is asked when the change's turn has come, and is given a function
   * from a section that the reader saw to that section as it is saved by then. With `goTo`, the viewer then goes there.
   */
  send(route, bodyOf = () => ({}), { centre = this.viewer.section?.centre, goTo } = {}) {
    return new Promise((answer) => {
      this.#waiting.push({ route, bodyOf, centre, goTo, answer, action: "the last edit" });
      this.#showStanding();
      if (!this.#working) this.#work();
    });
  }

  /** Adds a button to the refusal that is shown. */
  offer(text, act) {
    d3.select("#refusal span").append("button").attr("type", "button").text(text).on("click", act);
  }

  async #work() {
    this.#working = true;
    while (this.#waiting.length) {
      const change = this.#waiting[0];
      const { reply, error, status } = await this.#ask(change);
      const [, ...abandoned] = this.#waiting.splice(0, reply ? 1 : Infinity); // They may have built on a refused one.
      this.#lastWasRefused = !reply;
      if (reply) {
        takePictures(reply.study);
        Object.assign(this, { saved: reply, finished: change.route === "finish" });
      } else {
        this.#refuse(error, status, abandoned.length);
      }
      await gestureEnded(); // Or the section would change under the pointer.
      if (!this.#waiting.length) {
        if (this.saved.numbers) find("#numbers").innerHTML = this.saved.numbers; // Its template has escaped every value.
        this.viewer.load(this.saved.study, reply ? change.goTo : abandoned.length ? change.centre : undefined);
      }
      this.#showStanding();
      for (const each of [change, ...abandoned]) each.answer(status);
    }
    this.#working = false;
  }

  async #ask({ route, bodyOf }) {
    const sections = loadTracks(this.saved.study).flatMap((track) => track.sections);
    let isReplaced = false;
    const body = bodyOf((seen) => counterpart(seen, sections) ?? ((isReplaced = true), seen));
    if (isReplaced) return { error: REPLACED };
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    try {
      const response = await fetch(`${route}${location.search}&revision=${this.saved.revision}`, request);
      const reply = await response.json();
      return { status: response.status, ...(response.ok ? { reply } : { error: reply.error }) };
    } catch {
      return { error: NO_ANSWER };
    }
  }

  /** It stays until the reader clicks elsewhere, so that a quick next key cannot hide it. */
  #refuse(error, status, later) {
    const refusal = find("#refusal");
    (find("dialog[open]") ?? find("main")).prepend(refusal);
    refusal.hidden = false;
    find("span", refusal).textContent = error + (later ? ` The ${counted(later, "edit")} after it went unsaved too.` : "");
    if (status === OUT_OF_DATE) this.offer("Reload", () => location.reload());
  }

  #showStanding() {
    const count = this.saved.edits.length;
    let [text, style] = count ? [`✓ ${counted(count, "edit")} saved`, "checked"] : ["Edits are saved as you go", "quiet"];
    if (this.finished) [text, style] = ["✓ Finished. You can close this.", "checked"];
    if (this.#lastWasRefused) [text, style] = ["▲ The last edit was not saved", "marked"];
    if (this.#waiting.length) [text, style] = ["Saving…", "quiet"];
    const warnings = warningsShown().join(" ");
    Object.assign(find("#warnings"), { textContent: `▲ ${warnings}`, title: warnings, hidden: !warnings });
    Object.assign(find("#saving"), { textContent: text, className: style });
    const last = this.edits.at(-1);
    Object.assign(find("#undo"), { disabled: !last, title: last ? `Undo: ${last.action}` : "" });
    document.body.ariaBusy = String(this.#waiting.length > 0);
    document.body.classList.toggle("finished", this.finished);
    for (const button of document.querySelectorAll("[data-grade]")) {
      const grade = this.saved.grades.find(({ side }) => side === button.dataset.grade);
      find("span", button).textContent = grade?.quality ?? "not graded";
    }
  }
}

const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
const warningsShown = () => [...document.querySelectorAll("#numbers > .warning")].map((each) => each.lastChild.textContent.trim());
const isSaved = (status) => status === 200;

/** Opens a dialog. If the reader agrees, `save` is given its fields, and it closes once they are saved. */
function ask(dialog, save) {
  const form = find("form", dialog);
  form.onsubmit = async (event) => {
    if (event.submitter && !event.submitter.matches(".main")) return;
    event.preventDefault();
    if (form.inert) return;
    const fields = Object.fromEntries(new FormData(form));
    form.inert = true;
    const status = await save(fields);
    form.inert = false;
    if (isSaved(status)) dialog.close();
  };
  dialog.showModal();
}
