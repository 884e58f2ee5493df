// Sends one change at a time, and shows only what the server has saved.

const OUT_OF_DATE = 409;
const NO_ANSWER = "polarwall is not answering. Your earlier edits are safe: run `polarwall review` again to go on.";

class Saver {
  revision = DATA.revision;
  edits = DATA.edits;
  finished = false;

  constructor(viewer) {
    this.viewer = viewer;
    this.#showStanding();
  }

  get ready() {
    return !this.finished && document.body.ariaBusy !== "true";
  }

  /** Gives whether it was saved. The viewer then shows the section nearest to `point`. */
  async send(route, body, point) {
    if (!this.ready) return false;
    document.body.ariaBusy = "true";
    find("#saving").textContent = "Saving…";
    const { reply, error, status } = await this.#ask(route, body);
    if (reply) {
      Object.assign(this, { revision: reply.revision, edits: reply.edits, finished: route === "finish" });
      find("#numbers").innerHTML = reply.numbers; // The server's template has escaped every value in it.
      this.viewer.load(reply.study, point);
    } else {
      this.viewer.draw();
    }
    this.#showStanding(error, status);
    document.body.ariaBusy = "false";
    return Boolean(reply);
  }

  async #ask(route, body) {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    try {
      const response = await fetch(`/${route}${location.search}&revision=${this.revision}`, request);
      const reply = await response.json();
      return response.ok ? { reply } : { error: reply.error, status: response.status };
    } catch {
      return { error: NO_ANSWER };
    }
  }

  #showStanding(error, status) {
    const count = this.edits.length;
    const saved = count ? `✓ ${count} edit${count > 1 ? "s" : ""} saved` : "Edits are saved as you make them";
    const text = error ? "▲ The last edit was not saved" : this.finished ? "✓ Finished. You can close this tab." : saved;
    Object.assign(find("#saving"), { textContent: text, className: error ? "marked" : count || this.finished ? "checked" : "quiet" });
    Object.assign(find("#undo"), { disabled: !count, title: count ? `Undo: ${this.edits.at(-1).action}` : "" });
    document.body.classList.toggle("finished", this.finished);
    find("#refusal").hidden = !error;
    const message = d3.select("#refusal span").text(error);
    if (status === OUT_OF_DATE) message.append("button").text("Reload").on("click", () => location.reload());
  }
}
