// What only the live page can do: open a dropped log, and try changes on a copy.

// The batch of dropped files that the page shows, if any.
let dropped = "";

async function ask(route, query = {}, options = {}) {
  const response = await fetch(`${route}?${new URLSearchParams({ dropped, ...query })}`, options).catch(() => {
    throw new Error("`callseal view` has stopped, so this page no longer follows the ledger.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function acceptFiles(onOpen) {
  async function open(files) {
    const batch = String(Date.now());
    for (const file of files) await ask("drop", { dropped: batch, name: file.name }, { method: "POST", body: file });
    if (files.length) dropped = batch;
    await onOpen();
  }
  $("open").hidden = false;
  $("open").onclick = () => $("files").click();
  $("files").onchange = () => open([...$("files").files]);
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    open([...event.dataTransfer.files]);
  };
}

class WhatIf {
  steps = [];
  // Each try waits for the one before, so that quick clicks all count.
  queue = Promise.resolve();

  constructor(showEntry) {
    this.showEntry = showEntry;
    const entry = () => $("entry").value;
    $("edit").onclick = () => this.add([entry()], `entry ${entry()} edited`);
    $("drop").onclick = () => this.add(["drop"], "the last entry dropped");
    $("rehash").onclick = () => this.add([entry(), "rehash"], `entry ${entry()} rewritten and all rehashed`);
    $("undo").onclick = () => this.reset(this.real);
  }

  reset(real) {
    if (real !== this.real && !$("entry").dataset.chosen) $("entry").value = Math.ceil(real.entries / 2);
    $("entry").oninput = () => ($("entry").dataset.chosen = true);
    this.real = real;
    $("what-if").hidden = real.entries === 0;
    this.draw(real, []);
  }

  add(codes, words) {
    const attempt = this.queue.then(async () => {
      const steps = [...this.steps, { codes, words }];
      this.draw(await ask("what-if", { steps: steps.flatMap((step) => step.codes).join(" ") }), steps);
    });
    this.queue = attempt.catch(() => {});
    return attempt.then(() => {});
  }

  draw(report, steps) {
    this.steps = steps;
    drawVerdict(report, this.showEntry);
    $("problem").hidden = true;
    $("undo").disabled = steps.length === 0;
    document.body.classList.toggle("pretend", steps.length > 0);
    if (steps.length) $("headline").prepend("What if: ");
    fill($("steps"), steps.length ? `The verdict above is of a copy: ${steps.map((step) => step.words).join(", then ")}.` : "Tamper with a copy in memory, and see what the verifier notices.");
  }
}
